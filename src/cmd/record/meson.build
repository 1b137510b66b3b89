sources += files('command.c', 'dump_file.c', 'flight.c', 'status_line.c', 'switcher.c')
