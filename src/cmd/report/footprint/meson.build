sources += files(
  'footprint.c',
  'held_pages.c',
  'output.c',
  'owners.c',
  'populated.c',
  'tally.c',
)
