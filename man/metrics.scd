Rewrites a file of Prometheus counters and histograms, atomically, for the node
exporter's textfile collector. It opens no port.
