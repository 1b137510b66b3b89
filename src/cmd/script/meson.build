sources += files('command.c', 'details.c', 'fields.c', 'names.c', 'script.c')
