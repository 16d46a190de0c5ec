sources += files(
  'commands.c',
  'event_options.c',
  'help.c',
  'info.c',
  'option_values.c',
  'options.c',
)
