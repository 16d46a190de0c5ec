prefix = get_option('prefix')
doc_folder = get_option('datadir') / 'doc/percore'

install_data('../README.md', '../LICENSE', install_dir: doc_folder)
install_subdir('../docs', install_dir: doc_folder)
install_subdir('fleet', install_dir: get_option('datadir') / 'percore')

# Outside the default path: put this folder first on PATH, or name the link in $PERF.
install_symlink('perf',
  pointing_to: prefix / get_option('bindir') / 'percore',
  install_dir: get_option('libexecdir') / 'percore',
)

if meson.can_run_host_binaries()
  meson.add_install_script('install-shared', percore,
    prefix / get_option('mandir'), prefix / get_option('datadir'))
endif
