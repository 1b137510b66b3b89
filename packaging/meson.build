# systemd looks in lib, whatever the folder for libraries is called.
foreach unit : ['pgflt-metrics.service', 'pgflt-record@.service']
  configure_file(input: unit + '.in', output: unit,
                 configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
                 install_dir: 'lib/systemd/system')
endforeach
install_data('alerts.yml', install_dir: get_option('datadir') / 'pgflt')
install_subdir('../fleet', install_dir: get_option('datadir') / 'pgflt')
