project('percore', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.62',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_lundef=false'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  cc.get_supported_arguments(
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
  ),
  language: 'c',
)

config = configuration_data()
config.set_quoted('PERCORE_VERSION', meson.project_version())
doc_folder = get_option('prefix') / get_option('datadir') / 'doc/percore'
config.set_quoted('PERCORE_DOC_FOLDER', doc_folder)

dependencies = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('jansson'),
  dependency('libxxhash').partial_dependency(compile_args: true, includes: true),
  cc.find_library('iberty'),
  cc.find_library('m'),
  cc.find_library('dl', required: false),
]

# Each sets HAVE_NAME to 0 or 1. Those that are not linked are loaded on first use.
optional_libraries = {
  'curl': {'package': 'libcurl', 'link': false},
  'debuginfod': {'package': 'libdebuginfod', 'link': false},
  'lzma': {'package': 'liblzma', 'link': true},
  'ncurses': {'package': 'ncursesw', 'link': true},
  'traceevent': {'package': 'libtraceevent', 'link': true},
}
foreach name, library : optional_libraries
  found = dependency(library['package'], required: get_option(name))
  config.set10('HAVE_' + name.to_upper(), found.found())
  dependencies += library['link'] ? found : found.partial_dependency(compile_args: true, includes: true)
endforeach
config.set10('HAVE_PFM', cc.has_header('perfmon/pfmlib_perf_event.h', required: get_option('pfm')))

subdir('src')

# The program is at the top of the build folder.
percore = executable('percore', 'src/cmd/main.c', dependencies: core, install: true)

subdir('packaging')
subdir('tests')
