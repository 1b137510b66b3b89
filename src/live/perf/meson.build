sources += files('counts.c', 'faults.c', 'stack_queue.c', 'stack_sampler.c')
