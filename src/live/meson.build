sources += files(
  'cold_start.c',
  'counts_source.c',
  'fault_source.c',
  'limit_probe.c',
  'live.c',
  'policy_probe.c',
  'proc_counts.c',
  'proc_probe.c',
  'program_files.c',
  'wait_probe.c',
)
subdir('bpf')
subdir('every_page')
subdir('kernel_path')
subdir('perf')
subdir('session')
subdir('tracepoints')
