sources += files(
  'code.c',
  'files.c',
  'parse.c',
)
