sources += files(
  'archive.c',
  'debug_file.c',
  'debuginfod.c',
  'file_identity.c',
  'held_file.c',
  'mapped_file.c',
  'packages.c',
  'roots.c',
  'saved_file.c',
)
