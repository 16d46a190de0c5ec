sources += files(
  'engine/attrs.c',
  'engine/budget.c',
  'engine/probe.c',
  'stage/unwind.c',
  'store/layout.c',
  'store/output.c',
  'store/repair.c',
  'store/single.c',
)
