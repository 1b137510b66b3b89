sources += files(
  'binary.c',
  'callers.c',
  'code_roles.c',
  'demangle.c',
  'function_name.c',
  'hints.c',
  'names.c',
  'retention.c',
  'symbol_table.c',
)
subdir('elf')
subdir('find')
subdir('jit')
subdir('kernel')
subdir('unwind')
