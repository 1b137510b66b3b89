Prints a line for each page fault, in the order in which they began:

```
TIME (DURATION ms): COMM/TID WORD [CODE] => DATA (MAPPING LEVEL) KIND
```

WORD is minfault, majfault, badfault (it never completed) or fault (the input
doesn't say). MAPPING is x for executable memory, d for data and ? for unknown.
LEVEL is a dot for user mode and k for kernel mode.

The lines go to standard output, or to standard error when a launched command
owns standard output.
