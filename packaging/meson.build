prefix = get_option('prefix')

install_data('../README.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: doc_folder)
install_subdir('../docs', install_dir: doc_folder)
install_subdir('fleet', install_dir: get_option('datadir') / 'percore')

# Outside the default path: put this folder first on PATH, or name the link in $PERF.
install_symlink('perf',
  pointing_to: prefix / get_option('bindir') / 'percore',
  install_dir: get_option('libexecdir') / 'percore',
)

if not meson.can_run_host_binaries()
  warning('no manual pages or completions: percore writes them, and cannot run on this machine')
  subdir_done()
endif

# File name: [its folder, what `percore help --format` is asked for].
man1 = get_option('mandir') / 'man1'
described = {
  'percore.1': [man1, ['man']],
  'percore': [get_option('datadir') / 'bash-completion/completions', ['bash']],
  '_percore': [get_option('datadir') / 'zsh/site-functions', ['zsh']],
  'percore.fish': [get_option('datadir') / 'fish/vendor_completions.d', ['fish']],
}
foreach line : import('fs').read('../src/cmd/commands.c').split('\n')
  if line.startswith('\tX(')
    command = line.split('(')[1].split(')')[0].replace('_', '-')
    described += {f'percore-@command@.1': [man1, ['man', command]]}
  endif
endforeach
foreach file, how : described
  custom_target('describe-' + file,
    output: file,
    command: [percore, 'help', '--format', how[1]],
    capture: true,
    install: true,
    install_dir: how[0],
  )
endforeach
