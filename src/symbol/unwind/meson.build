sources += files('cache.c', 'dwarf.c', 'exidx.c', 'machine.c', 'rule.c', 'walk.c')
