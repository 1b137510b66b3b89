/* Why faults were slow, in words and in JSON. */
#pragma once

#include "query/cause_sums.h"
#include "trace/trace.h"

/* Each follows a time: "waiting for mmap_lock". The first is NULL. */
extern const char *const cause_phrases[CAUSES];

/* Appends printable text such as "waiting for mmap_lock, held by holder/4121 in mprotect". */
void cause_describe(struct buffer *out, const struct trace *trace, const struct fault *fault);
/* Appends `lead` and printable text such as "holder/4121 in mprotect", if it has a holder. */
void cause_add_holder(struct buffer *out, const char *lead, const struct trace *trace,
		      const struct fault *fault);
/* What goes before a delay: "at least " if only a part of it was seen, else nothing. */
const char *cause_delay_hedge(const struct fault *fault, enum watched_flags delay);
/* For --why, on an input whose causes weren't sought. */
void cause_remark_if_unsought(struct trace *trace);
/* The member "slowest": a row for each cause, or null where causes weren't sought. */
void cause_sums_json(struct buffer *out, struct trace *trace, const struct cause_sums *sums);
