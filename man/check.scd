Judges a run against a budget of faults, for CI and for real-time threads.
Faults that raise no event count too, from the kernel's own counters. As root,
it names the system calls that made them.

It exits with 0 within the budget, 1 over it, 2 when it cannot be sure, and 125
for its own failure. A launched command's status does not pass through.
