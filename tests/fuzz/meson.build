# `make test` replays each target's kept cases. `make fuzz` links the targets with libFuzzer.
fs = import('fs')
fuzz_support = static_library('fuzz_support', 'fuzz.c', '../../src/cli/main.c',
                              c_args: '-Dmain=pgflt_main', dependencies: core,
                              build_by_default: false)
foreach source : run_command(list_files, 'tests/fuzz', 'fuzz_*.c', check: true).stdout().split()
  name = fs.stem(source)
  cases = meson.current_source_dir() / 'cases' / name.substring(5)
  target = static_library(name, fs.name(source), dependencies: core, build_by_default: false)
  if get_option('fuzzers')
    executable(name, link_whole: [target, fuzz_support], dependencies: core,
               link_args: '-fsanitize=fuzzer', build_by_default: false)
  elif cmocka.found() and fs.is_dir(cases)
    test(name, executable(name, 'replay.c', link_with: [target, fuzz_support], dependencies: core,
                          build_by_default: false), args: cases, timeout: 300,
         env: {'LSAN_OPTIONS': 'suppressions=' + meson.current_source_dir() / 'leaks.supp'})
  endif
endforeach
