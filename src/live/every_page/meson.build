sources += files(
  'every_page.c',
  'fault_around.c',
  'follower.c',
  'piecewise_remap.c',
  'ptrace_effects.c',
  'remote_call.c',
)
