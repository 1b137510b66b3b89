sources += files('output.c', 'pipeline.c', 'process_counter.c', 'selector.c')
