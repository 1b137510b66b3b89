sources += files(
  'catalog.c',
  'fault.c',
  'kernel_path.c',
  'page_set.c',
  'process_counts.c',
  'sample_log.c',
  'sink.c',
  'stage.c',
  'trace.c',
)
