sources += files(
  'stacks.c',
)
