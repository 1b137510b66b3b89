sources += files('command.c', 'sink.c', 'tree.c', 'views.c')
