With no input, tries each kernel feature that pgflt can use, as this user, and
says what is lost for lack of each and which command fixes it. On a machine
with CoreSight, it lists the sinks and prints the perf command that captures one
thread with the kernel. With *-i*, it describes a saved trace.
