sources += files('copy_size.c', 'counts.c', 'faults.c', 'stack_queue.c', 'stack_sampler.c')
