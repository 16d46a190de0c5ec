sources += files(
  'demangle.c',
  'lookup.c',
)
