sources += files('generated.c', 'map.c')
