/* The parts of perf script's lines that show a record's own members rather than names. */
#pragma once

#include "base/buffer.h"
#include "cmd/script/fields.h"

/* data_src, weight and ins_lat. */
void script_costs(struct buffer *out, const struct script_event *event,
		  const struct record_detail *detail);
/* iregs, uregs, phys_addr and the page sizes. */
void script_machine_state(struct buffer *out, const struct trace *trace, uint32_t fields,
			  const struct record_detail *detail);
/* A fault tracepoint's own text. */
void script_tracepoint(struct buffer *out, struct trace *trace, const struct fault *fault,
		       const struct record_detail *detail);
void script_misc(struct buffer *out, const struct record_detail *detail);
void script_time_of_day(struct buffer *out, const struct trace *trace, uint64_t time_ns,
			bool nanoseconds);
/* The rest of a PERF_RECORD_MMAP or PERF_RECORD_MMAP2 line. */
void script_mapping(struct buffer *out, const struct record_detail *detail);
