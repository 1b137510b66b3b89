sources += files('counts.c', 'denial.c', 'faults.c', 'loader.c', 'probes.c', 'rings.c')
if libbpf.found()
  subdir('programs')
endif
