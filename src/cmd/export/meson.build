sources += files(
  'command.c',
  'ctf.c',
  'flames.c',
  'formats.c',
  'pprof.c',
  'rows.c',
  'trace_json.c',
)
subdir('html')
