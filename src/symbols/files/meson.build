sources += files(
  'archive.c',
  'cache.c',
  'cache_files.c',
  'cache_names.c',
  'fetch.c',
  'locate.c',
  'locate_debug.c',
  'unpack.c',
)
