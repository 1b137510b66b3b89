/*
 * The part of `names` that is about the code which processes generate. Each such process has one
 * object. An address may mean several things in turn, and then it has a site in a further object
 * for each.
 */
#pragma once

#include "base/range.h"
#include "symbol/jit/advice.h"
#include "symbol/names.h"

/* What the assembler tells of a process. A time of 0 is before the trace. */
void generated_begin(struct names *names, object_id object, int32_t parent_pid, uint64_t time_ns);
void generated_fork(struct names *names, object_id child, object_id parent, uint64_t time_ns);
void generated_add_dump(struct names *names, object_id object, object_id file, uint64_t time_ns);
void generated_change(struct names *names, object_id object, struct range range, uint64_t time_ns);
void generated_end(struct names *names, object_id object, uint64_t time_ns);
/* True once for each process: call generated_set_runtime. */
bool generated_first_runs(struct names *names, object_id object);
void generated_set_runtime(struct names *names, object_id object, uint8_t runtime);
/* Gives `site`, or another if what is at its address is no longer what it was. */
site_id generated_settle(struct names *names, site_id site);

/* Whether any process has generated code. */
bool generated_exists(const struct names *names);
/* Says that the input has been assembled up to this time. */
void generated_advance(struct names *names, uint64_t now_ns);
/*
 * Whether a name for the code that ran there then may yet be written. Unless `is_patient`, there
 * must be a sign that it will.
 */
bool generated_is_awaited(struct names *names, site_id site, uint64_t time_ns, bool is_patient);
/* Whether generated_at may give another site. */
bool generated_has_times(struct names *names, site_id site);
/* The site for the code that was at this one's address then. */
site_id generated_at(struct names *names, site_id site, uint64_t time_ns);
/* Whether this site, which has no name, may yet get one. */
bool generated_may_be_named(struct names *names, site_id site);

/* Why a site has no name. A recording gives it back. */
struct jit_reason generated_reason(struct names *names, site_id site);
void generated_add_reason(struct names *names, site_id site, struct jit_reason reason);
/* Says that names which come after their faults are of use all the same. */
void generated_accept_late_names(struct names *names);
bool generated_accepts_late_names(const struct names *names);
/* Says that a recording may give such names, and that nobody has looked ahead for them. */
void generated_expect_late_names(struct names *names);
/* Says that the input's times are CLOCK_MONOTONIC's, as a jitdump's are. */
void generated_trust_clock(struct names *names);

/* The rest is for the other parts of `names`. */
struct symbol generated_function(struct names *names, site_id site);
/* The caller frees the lines. */
struct source_lines generated_lines(struct names *names, site_id site);
void generated_list(struct names *names, object_id object, struct name_visitor *visitor);
/* Notes a fault that is among the results, if generated code called the code that took it. */
void generated_count_fault(struct names *names, const struct fault *fault, uint64_t weight);
/* Counts a site's faults if it has no name, when it is retired or the trace has ended. */
void generated_count_site(struct names *names, site_id site);
/* Says why names were missing. */
void generated_advise(struct names *names, uint64_t fewest_faults);
void generated_free(struct names *names);
