sources += files(
  'access.c',
  'collectors.c',
  'delays.c',
  'memory.c',
  'raw_syscalls.c',
  'syscall_filter.c',
  'syscalls.c',
  'tracepoints.c',
)
