# The pages and the completions come from the built program's own tables, so it must run here.
scdoc = find_program('scdoc', native: true, required: get_option('manual'))
if scdoc.found() and meson.can_run_host_binaries()
  outputs = {
    'pgflt.1': get_option('mandir') / 'man1',
    'pgflt': get_option('datadir') / 'bash-completion/completions',
    '_pgflt': get_option('datadir') / 'zsh/vendor-completions',
    'pgflt.fish': get_option('datadir') / 'fish/vendor_completions.d',
  }
  texts = ['pgflt.scd']
  foreach line : run_command('cat', '../src/cli/commands.def', check: true).stdout().split()
    command = line.split('(')[1].split(')')[0]
    outputs += {'pgflt-@0@.1'.format(command): get_option('mandir') / 'man1'}
    texts += command + '.scd'
  endforeach
  names = []
  folders = []
  foreach name, folder : outputs
    names += name
    folders += folder
  endforeach
  custom_target('manual', input: ['generate.py', texts], output: names,
                command: [find_program('python3'), '@INPUT0@', pgflt, '@OUTDIR@'],
                install: true, install_dir: folders)
endif
