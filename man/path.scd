For each chosen fault, prints its trace line and the tree of kernel functions
that handled it, with times. It uses the function_graph tracer where the kernel
has one. Elsewhere it rebuilds part of the path from tracepoints, and says so.
Tracing live needs root.
