sources += files(
  'aliases.c',
  'build_id.c',
  'dwarf_lines.c',
  'dwarf_names.c',
  'file.c',
  'file_copy.c',
  'layout.c',
  'line_table.c',
  'overloads.c',
  'plt.c',
  'string_table.c',
  'symbols.c',
)
