sources += files('command.c', 'dump_file.c', 'flight.c', 'long_faults.c', 'status_line.c', 'switcher.c')
