sources += files(
  'commands.c',
  'describe/completion.c',
  'describe/manual.c',
  'event_options.c',
  'help.c',
  'info.c',
  'option_values.c',
  'options.c',
  'pager.c',
  'profile_options.c',
  'progress_bar.c',
)
