sources += files(
  'file.c',
  'functions.c',
  'harm.c',
  'indirect.c',
  'instruction.c',
  'libraries.c',
  'usdt.c',
)
