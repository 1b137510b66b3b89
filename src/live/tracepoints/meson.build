sources += files(
  'access.c',
  'collectors.c',
  'memory.c',
  'raw_syscalls.c',
  'syscalls.c',
  'tracepoints.c',
)
