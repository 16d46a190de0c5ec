sources += files(
  'history.c',
  'lives.c',
  'moved_text.c',
  'objects.c',
  'space.c',
  'tasks.c',
  'x32.c',
)
