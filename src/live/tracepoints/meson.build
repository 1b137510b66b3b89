sources += files(
  'access.c',
  'collectors.c',
  'memory.c',
  'raw_syscalls.c',
  'syscall_filter.c',
  'syscalls.c',
  'tracepoints.c',
)
