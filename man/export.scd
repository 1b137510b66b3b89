Writes faults in another tool's format. Without *--format*, the format follows
from the extension of the output's name. It reads pgflt.data unless it is given
another input.
