sources += files(
  'advice.c',
  'dump.c',
  'generated.c',
  'home.c',
  'map.c',
  'process.c',
  'shortfalls.c',
)
