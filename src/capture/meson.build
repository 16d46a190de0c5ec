sources += files(
  'stage/unwind.c',
  'store/layout.c',
  'store/output.c',
  'store/repair.c',
  'store/single.c',
)
