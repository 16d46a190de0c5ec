sources += files(
  'commands.c',
  'event_options.c',
  'help.c',
  'option_values.c',
  'options.c',
)
