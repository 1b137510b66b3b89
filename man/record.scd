Saves faults, by default to pgflt.data, with the names that they need. The file
opens on any machine, without the traced binaries. If the recorder is killed or
the disk fills, all but the last second can still be read.

The file has mode 0600. An existing regular file is kept with .old after its name.
