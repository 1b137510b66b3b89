Shows processes by their rate of faults, their rate of major faults and their
stall time. Enter opens a process's functions and regions, and ? lists the keys.
Without privilege it shows what /proc can tell, and says so.

*--by comm* and *--by cgroup* sum the processes that share a name or a cgroup,
however brief they are. On the screen, b changes what a row is.
