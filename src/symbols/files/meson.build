sources += files(
  'archive.c',
  'cache.c',
  'cache_files.c',
  'cache_names.c',
  'download.c',
  'fetch.c',
  'fingerprint.c',
  'locate.c',
  'locate_debug.c',
  'locate_version.c',
  'unpack.c',
  'versions.c',
)
