"""How the benchmarks of record, report and script run perf."""

# Every fault with its address, and none of the work on build ids and BPF that slows perf's start.
PERF_FLAGS = "record -q -e faults -c 1 -d -N -B --no-bpf-event".split()
