sources += files('data.c', 'html.c', 'model.c', 'time_bins.c')
subdir('page')
