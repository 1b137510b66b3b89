sources += files(
  'empty_selection.c',
  'implied_gaps.c',
  'missing_callers.c',
  'name_wait.c',
  'output.c',
  'pipeline.c',
  'process_counter.c',
  'sample_times.c',
  'selector.c',
)
