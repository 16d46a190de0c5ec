sources += files(
  'change.c',
  'code.c',
  'files.c',
  'find.c',
  'lines.c',
  'lookup.c',
  'parse_dump.c',
  'parse_map.c',
  'runtime.c',
)
