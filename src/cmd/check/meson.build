sources += files(
  'bounds.c',
  'budget.c',
  'command.c',
  'counter_poller.c',
  'counters.c',
  'exited_counts.c',
  'filter_doubt.c',
  'thread_bounds.c',
  'verdict.c',
)
