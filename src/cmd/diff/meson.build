sources += files('command.c', 'difference.c', 'likeness.c', 'output.c')
