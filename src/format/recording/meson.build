sources += files(
  'chunks.c',
  'columns.c',
  'dictionary_read.c',
  'dictionary_write.c',
  'reader.c',
  'records.c',
  'upgrade.c',
  'writer.c',
)
