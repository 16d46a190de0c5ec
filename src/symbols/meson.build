sources += files(
  'build_id.c',
  'kallsyms.c',
  'unwind/arch.c',
  'unwind/cfi.c',
  'unwind/cfi_program.c',
  'unwind/load.c',
  'unwind/step.c',
  'unwind/stubs.c',
  'unwind/table.c',
)
