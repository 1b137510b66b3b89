sources += files(
  'extensions.c',
  'flags.c',
  'help.c',
  'messages.c',
  'options.c',
  'perf_flags.c',
  'progress.c',
  'value_lists.c',
)
