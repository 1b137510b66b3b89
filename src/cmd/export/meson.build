sources += files('command.c', 'flames.c', 'formats.c', 'pprof.c', 'rows.c', 'trace_json.c')
subdir('html')
