sources += files(
  'bounds.c',
  'dwarf_lines.c',
  'file.c',
  'go.c',
  'load.c',
  'plt.c',
  'source.c',
  'symbols.c',
)
