Saves faults, by default to pgflt.data, with the names that they need. The file
opens on any machine, without the traced binaries. If the recorder is killed or
the disk fills, all but the last second can still be read.

The file has mode 0600. An existing regular file is kept with .old after its name.

With *--keep*, only the latest faults are held, in memory. They are written to
_FILE_._TIMESTAMP_ on SIGUSR2, or when a fault passes *--trigger*, and at no other
time. Triggers make at most five dumps in a row, and then one every five minutes;
those that are in no dump are counted. The systemd unit
pgflt-record@_NAME_.service does this for _NAME_.service.

With *--switch-output*, all faults are saved, in pieces with such names. Each opens
by itself, and several *-i* read them as one trace. Neither option replaces a file,
and *--switch-max-files* deletes only what the same run made.
