sources += files(
  'charts.c',
  'command.c',
  'overview.c',
  'report.c',
  'startup.c',
  'startup_report.c',
  'text.c',
  'trees.c',
  'trees_text.c',
)
