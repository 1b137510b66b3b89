sources += files(
  'cgroup_names.c',
  'cgroups.c',
  'coresight_sinks.c',
  'cpus.c',
  'machine.c',
  'memory_limit.c',
  'page_cache.c',
  'perf_record.c',
  'procfs.c',
  'syscall_names.c',
  'tracefs.c',
  'tracepoint_format.c',
)
