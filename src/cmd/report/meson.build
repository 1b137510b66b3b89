sources += files(
  'call_graph_style.c',
  'charts.c',
  'children.c',
  'command.c',
  'hidden.c',
  'listing.c',
  'overview.c',
  'report.c',
  'slowest.c',
  'startup.c',
  'startup_report.c',
  'text.c',
  'trees.c',
  'trees_text.c',
  'view_text.c',
)
subdir('footprint')
