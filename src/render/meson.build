sources += files(
  'cause_text.c',
  'caveats.c',
  'coverage.c',
  'finding_text.c',
  'group_rows.c',
  'json.c',
  'labels.c',
  'lines.c',
  'rows.c',
  'syscall_text.c',
  'terminal.c',
  'text_layout.c',
  'text_table.c',
  'values.c',
)
subdir('flame')
