Prints fault samples in the layout of *perf-script*(1), with the same *-F*
fields, so that existing scripts keep working. It reads pgflt.data unless it is
given another input, such as a perf.data file.
