sources += files(
  'assembled.c',
  'bounds.c',
  'dwarf_lines.c',
  'file.c',
  'go.c',
  'go_lines.c',
  'go_table.c',
  'load.c',
  'plt.c',
  'restore.c',
  'source.c',
  'symbols.c',
)
