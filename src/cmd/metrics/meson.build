sources += files('command.c', 'label_sets.c', 'metrics.c')
