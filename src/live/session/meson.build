sources += files(
  'event_set.c',
  'kernel_count.c',
  'launch.c',
  'perf_open.c',
  'ring_reader.c',
  'rings.c',
  'session.c',
  'signals.c',
  'strays.c',
  'target.c',
  'tracee.c',
)
