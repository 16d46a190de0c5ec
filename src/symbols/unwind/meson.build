sources += files(
  'arch.c',
  'cfi.c',
  'cfi_program.c',
  'load.c',
  'python.c',
  'step.c',
  'stubs.c',
  'table.c',
)
