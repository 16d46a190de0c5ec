sources += files(
  'ada.c',
  'cxx.c',
  'cxx_key.c',
  'demangle.c',
  'dlang.c',
  'jit_names.c',
  'jvm.c',
  'libiberty.c',
  'lookup.c',
  'ocaml.c',
  'rust.c',
  'shown.c',
)
