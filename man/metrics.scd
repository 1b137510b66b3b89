Rewrites a file of Prometheus counters and histograms, atomically, for the node
exporter's textfile collector. It opens no port.

With no target it watches the whole machine, adding faults up in the kernel where
BPF programs load. The systemd unit pgflt-metrics.service runs it so, and
share/pgflt/alerts.yml has example alert rules.
