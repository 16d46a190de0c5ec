sources += files(
  'commands.c',
  'help.c',
  'option_values.c',
  'options.c',
)
