sources += files('command.c', 'thread_stats.c', 'thread_summary.c')
