sources += files(
  'catalog.c',
  'fault.c',
  'gaps.c',
  'kernel_path.c',
  'origin.c',
  'page_set.c',
  'process_counts.c',
  'process_table.c',
  'sample_log.c',
  'sink.c',
  'stage.c',
  'trace.c',
)
