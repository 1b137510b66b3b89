/* The sink of `pgflt report --startup`. */
#pragma once

#include "cmd/report/report.h"

/* Of the options it uses the format, and `top` for the functions. */
struct sink *startup_report_create(struct trace *trace, struct stream *stream,
				   const struct report_options *options);
