sources += files(
  'build_id.c',
  'dwarf_lines.c',
  'file.c',
  'file_copy.c',
  'layout.c',
  'plt.c',
  'symbols.c',
)
