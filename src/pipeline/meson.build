sources += files('formats.c', 'pipeline.c', 'process_counter.c', 'selector.c')
