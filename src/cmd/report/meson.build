sources += files(
  'call_tree_text.c',
  'charts.c',
  'command.c',
  'overview.c',
  'report.c',
  'startup.c',
  'startup_report.c',
  'text.c',
)
