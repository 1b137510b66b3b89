sources += files('pipeline.c', 'process_counter.c', 'selector.c')
