sources += files('classifier.c', 'kinds.c', 'releases.c')
