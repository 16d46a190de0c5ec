sources += files(
  'history.c',
  'objects.c',
  'space.c',
  'tasks.c',
)
