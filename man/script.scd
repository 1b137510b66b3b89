Prints fault samples in the layout of *perf-script*(1), with the same *-F*
fields, so that existing scripts keep working. It reads pgflt.data unless it is
given another input, such as a perf.data file.

It takes perf's flags for choosing samples, such as *--comms*, *-S* and
*--time*. With *-i*, *-C* chooses too; without it, it traces those CPUs. *-G*
with a value traces a cgroup, and *-c* with a number keeps one fault in N;
otherwise they are perf's *--hide-call-graph* and *--comms*.
