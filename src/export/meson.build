sources += files(
  'export.c',
  'firefox.c',
  'flame/heat.c',
  'flame/page.c',
  'flame/svg.c',
  'flame/tree.c',
  'folded.c',
  'outfile.c',
  'perf.c',
  'pprof.c',
  'rows.c',
  'wire.c',
)
