sources += files('batch.c', 'command.c', 'focus.c', 'rates.c', 'screen.c', 'top.c')
