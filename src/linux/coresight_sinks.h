/* pgflt leaves capturing CoreSight trace to perf, so it says where the trace can go, and how. */
#pragma once

#define CORESIGHT_PMU "/sys/bus/event_source/devices/cs_etm"

/* This machine's sinks in order, joined by spaces. The caller frees it. */
char *coresight_list_sinks(void);
/* The command that captures one thread with the kernel. `event` may name a sink, or be NULL. */
char *coresight_capture_command(const char *event);
/* The same, into the best of the listed sinks. */
char *coresight_capture_command_among(const char *sinks);
