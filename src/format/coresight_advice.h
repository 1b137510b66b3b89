/* pgflt leaves capturing CoreSight trace to perf, so it says how, and why a capture fell short. */
#pragma once

#include "format/coresight_flow.h"

/* What is known of how a capture was made. All zeros is nothing. */
struct coresight_capture {
	bool by_perf;
	bool excludes_kernel;
	const char *event; /* Such as "cs_etm/@tmc_etr0/u". */
};

/* The command that captures one thread with the kernel. `event` may name a sink, or be NULL. */
char *coresight_capture_command(const char *event);
/* This machine's sinks in order, joined by spaces, or NULL if it has no CoreSight. */
char *coresight_list_sinks(void);

/* Says in the trace's description that it comes from CoreSight. */
void coresight_describe(struct trace *trace);
/* Remarks on what a decoded capture lacked, why, and how to capture it. */
void coresight_diagnose(struct trace *trace, const char *path, const struct flow_counts *counts,
			const struct coresight_capture *capture);
