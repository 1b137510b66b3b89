sources += files('cache.c', 'dwarf.c', 'exidx.c', 'machine.c', 'operands.c', 'rule.c', 'walk.c')
