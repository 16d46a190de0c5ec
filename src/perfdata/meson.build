sources += files(
  'attr_name.c',
  'format.c',
  'header.c',
  'sample.c',
  'sideband.c',
)
