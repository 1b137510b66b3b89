sources += files('command.c', 'difference.c', 'output.c')
