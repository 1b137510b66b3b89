sources += files('flags.c', 'help.c', 'messages.c', 'options.c', 'progress.c')
