sources += files('command.c', 'status_line.c')
