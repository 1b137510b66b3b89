# Each object is compiled for the kernel of the machine that pgflt is built for, and embedded.
objects = {
  'faults': ['faults.bpf.c', '-DHAS_CASTS=1'],
  'older_faults': ['faults.bpf.c', '-DHAS_CASTS=0'],
  'counts': ['counts.bpf.c', '-DHAS_CASTS=0'],
  'hidden': ['hidden.bpf.c', '-DHAS_CASTS=0'],
}
foreach name, recipe : objects
  object = custom_target(name + '.bpf.o',
    input: recipe[0], output: name + '.bpf.o', depfile: name + '.bpf.d',
    command: [bpf_compiler, '-target', 'bpfel', '-mcpu=v3', '-ffreestanding', '-O2', '-g',
              '-Wall', '-Werror', '-DTARGET_' + host_machine.cpu_family(), recipe[1],
              '-fdebug-prefix-map=' + meson.project_build_root() + '=.',
              '-ffile-prefix-map=' + meson.project_source_root() + '=.',
              '-I' + meson.project_source_root() / 'src',
              '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  generated += custom_target(name + '_object.h', input: object, output: name + '_object.h',
                             command: [embed_bytes, '@INPUT@'],
                             capture: true)
endforeach
