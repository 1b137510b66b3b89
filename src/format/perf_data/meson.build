sources += files(
  'command_line.c',
  'coresight.c',
  'deferred.c',
  'events.c',
  'features.c',
  'files.c',
  'header.c',
  'queue.c',
  'roles.c',
  'source.c',
  'stream.c',
  'tracepoints.c',
)
