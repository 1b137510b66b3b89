/* Says why a CoreSight capture fell short, and how to make a better one. */
#pragma once

#include "format/coresight/flow.h"

/* What is known of how a capture was made. All zeros is nothing. */
struct coresight_capture {
	bool by_perf;
	bool excludes_kernel;
	bool has_filter; /* On addresses. */
	bool overwrites; /* New trace took the place of old. */
	const char *event; /* Such as "cs_etm/@tmc_etr0/u". */
};

/* Says in the trace's description that it comes from CoreSight. */
void coresight_describe(struct trace *trace);
/* Remarks on what a decoded capture lacked, why, and how to capture it. */
void coresight_diagnose(struct trace *trace, const char *path, const struct flow_counts *counts,
			const struct coresight_capture *capture);
