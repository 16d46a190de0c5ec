sources += files(
  'stacks.c',
  'unwind_tables.c',
  'unwinder.c',
)
