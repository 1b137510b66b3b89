sources += files('command.c', 'list.c', 'plan.c', 'readahead.c', 'sweeps.c')
