sources += files(
  'cause_counts.c',
  'counts.c',
  'delays.c',
  'faults.c',
  'hidden.c',
  'hidden_audit.c',
  'kernel_types.c',
  'loader.c',
  'probes.c',
  'rings.c',
  'samples.c',
  'survey.c',
  'tally.c',
)
if libbpf.found()
  subdir('programs')
endif
