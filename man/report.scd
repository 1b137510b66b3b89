With no options, prints one screen: how many faults there were, how long they
stalled, what went untraced, the top kinds, memory and lines of code, the slowest
faults by cause, and last the findings, each with its evidence and what to change.
*--by* groups by any fields instead, and *--show-source* prints the text round
each row's line.

*--footprint* draws the private memory that faults brought in, less what was
given back, and names who owned its peak.

It reads pgflt.data unless it is given another input.

It takes *perf-report*(1)'s flags for choosing samples, such as *--comms*,
*--dsos*, *-S* and *--time*. With *-i*, *--pid*, *--tid* and *-C* choose too;
without it they attach. perf's *-g caller* is *--tree callees*, and its *-g callee* is
*--tree callers*.
