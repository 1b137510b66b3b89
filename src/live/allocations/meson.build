sources += files('allocations.c')
if not has_allocations
  subdir_done()
endif
sources += files('holder.c', 'preload.c', 'receiver.c')

# The library runs in other programs, so of the build's flags it takes only the choice of machine.
helper_flags = [
  '-std=gnu11', '-O2', '-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-Wall', strict,
  '-I' + meson.project_source_root() / 'src',
  '-fPIC', '-fvisibility=hidden', '-ffreestanding', '-fno-stack-protector', '-fno-plt',
  '-fasynchronous-unwind-tables', '-fno-omit-frame-pointer', '-fno-strict-aliasing',
  '-shared', '-nostdlib', '-s', '-Wl,--eh-frame-hdr,--build-id,--hash-style=gnu',
  '-Wl,-z,defs,-z,now,-z,initfirst,-z,noexecstack,-z,norelro',
  # One library without these marks would switch the protection off for the whole program.
  cc.get_supported_arguments({ 'x86_64': ['-fcf-protection'],
                               'aarch64': ['-mbranch-protection=bti', '-mno-outline-atomics'],
                               'arm': ['-mtp=cp15'],
                             }.get(host_machine.cpu_family(), [])),
  cc.get_linker_id() == 'ld.lld' ? '-fuse-ld=lld' : '-Wl,-z,noseparate-code',
  get_option('werror') ? '-Werror' : [],
]
foreach flag : get_option('c_args')
  if flag.startswith('-march=') or flag.startswith('-mcpu=') or flag.startswith('--sysroot=')
    helper_flags += flag
  endif
endforeach

helper = custom_target('allocation_helper.so', output: 'allocation_helper.so',
  input: files('preload.c', 'helper/heap.c', 'helper/mappings.c', 'helper/objects.c',
               'helper/programs.c', 'helper/redirect.c', 'helper/sandbox.c', 'helper/sender.c',
               'helper/start.c', 'helper/starts.c'),
  depend_files: files('channel.h', 'preload.h', 'raw.h', 'helper/entry_points.def',
                      'helper/helper.h', 'helper/objects.h', '../../trace/allocation_event.h'),
  command: [cc.cmd_array(), helper_flags, '@INPUT@', '-o', '@OUTPUT@'])
generated += custom_target('allocation_helper.h', input: helper, output: 'allocation_helper.h',
                           command: [embed_bytes, '@INPUT@'], capture: true)
