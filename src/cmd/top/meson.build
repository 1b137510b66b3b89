sources += files(
  'batch.c',
  'command.c',
  'focus.c',
  'held_output.c',
  'rates.c',
  'screen.c',
  'top.c',
)
