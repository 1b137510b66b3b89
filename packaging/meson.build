# systemd looks in lib, whatever the folder for libraries is called.
configure_file(input: 'pgflt-metrics.service.in', output: 'pgflt-metrics.service',
               configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
               install_dir: 'lib/systemd/system')
install_data('alerts.yml', install_dir: get_option('datadir') / 'pgflt')
install_subdir('../fleet', install_dir: get_option('datadir') / 'pgflt')
