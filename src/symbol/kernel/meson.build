sources += files('bpf_query.c', 'kallsyms.c', 'names.c')
