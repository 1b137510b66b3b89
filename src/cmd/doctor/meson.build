sources += files(
  'capture_checks.c',
  'cause_checks.c',
  'checks.c',
  'command.c',
  'input_summary.c',
  'output.c',
  'self_test.c',
  'system_checks.c',
)
