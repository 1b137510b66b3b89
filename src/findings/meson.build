sources += files(
  'churn.c',
  'churn_advice.c',
  'copies.c',
  'fault_sums.c',
  'findings.c',
  'huge_pages.c',
  'runtimes.c',
  'waits.c',
)
