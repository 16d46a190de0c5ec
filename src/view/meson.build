sources += files(
  'header.c',
  'info/changes.c',
  'info/json.c',
  'info/machine.c',
  'info/text.c',
  'info/words.c',
)
