sources += files(
  'command.c',
  'count_options.c',
  'flags.c',
  'help.c',
  'messages.c',
  'options.c',
  'progress.c',
)
