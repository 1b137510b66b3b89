For each chosen fault, prints its trace line and the tree of kernel functions
that handled it, with times. It uses the function_graph tracer where the kernel
has one. Elsewhere it rebuilds part of the path from tracepoints, and says so.
Tracing live needs root.

With *-i*, it decodes a CoreSight capture: a perf.data file with cs_etm data, or
a snapshot folder. Those paths have no times.
