sources += files(
  'stage/unwind.c',
)
