sources += files('counts.c', 'faults.c', 'loader.c', 'probes.c', 'rings.c')
if libbpf.found()
  subdir('programs')
endif
