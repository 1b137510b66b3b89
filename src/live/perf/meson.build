sources += files(
  'caller_sampler.c',
  'copy_size.c',
  'counts.c',
  'faults.c',
  'stack_queue.c',
  'stack_sampler.c',
)
