sources += files('counts.c', 'faults.c', 'loader.c', 'probes.c', 'rings.c', 'survey.c', 'tally.c')
if libbpf.found()
  subdir('programs')
endif
