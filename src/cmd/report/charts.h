/* The latency histogram and the timeline, as text. */
#pragma once

#include "cmd/report/overview.h"
#include "render/text_table.h"

/* Each appends nothing where the input lacks what it shows. */
void chart_latencies(struct buffer *out, const struct overview *overview,
		     const struct text_style *style);
void chart_timeline(struct buffer *out, struct timeline *timeline, uint64_t until_ns,
		    const struct text_style *style);
