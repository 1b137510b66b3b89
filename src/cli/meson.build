sources += files('extensions.c', 'flags.c', 'help.c', 'messages.c', 'options.c', 'progress.c')
