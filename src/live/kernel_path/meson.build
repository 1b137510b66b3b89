sources += files(
  'ftrace_pages.c',
  'ftrace_session.c',
  'function_graph.c',
  'methods.c',
  'store.c',
  'tracepoints.c',
)
