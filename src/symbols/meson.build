sources += files(
  'build_id.c',
  'kallsyms.c',
)
