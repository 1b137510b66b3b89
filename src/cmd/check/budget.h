/* Limits on faults, and the verdict that follows from what is certain about a run. */
#pragma once

#include "cmd/check/answer.h"
#include "cmd/check/counter_poller.h"

enum budget_item { BUDGET_FAULTS, BUDGET_MAJOR, BUDGET_STALL, BUDGET_ITEMS };

/* As --max spells them. */
extern const char *const budget_item_names[BUDGET_ITEMS];

/* All zeros has no limits. */
struct budget {
	bool is_limited[BUDGET_ITEMS];
	uint64_t limits[BUDGET_ITEMS];
};

/* Of two limits on one item, the stricter stays. */
void budget_limit(struct budget *budget, enum budget_item item, uint64_t limit);
/* Adds those in a list such as "faults=100,stall=2ms". */
MUST_CHECK struct error *budget_parse(struct budget *budget, const char *list);
/* A time that must have a unit, unless it is 0, since guessing one could pass a bad run. */
MUST_CHECK struct error *budget_parse_time(const char *text, uint64_t *ns);

/* Judged faults that share their code, their stack, and whether they were major. */
struct offender {
	struct fault slowest;
	uint64_t spent[BUDGET_ITEMS];
};

/* Judged system calls that share their name and their stack, and faulted with no event. */
struct found_call {
	struct notice longest;
	uint64_t faults;
	uint64_t major;
	uint64_t calls;
	uint64_t call_ns;
	bool is_certain; /* Otherwise they may lie outside what is judged. */
};

/* Faults that a filter can't decide, for one reason. */
struct undecided {
	uint64_t faults;
	const char *field;
};

/* What a run spent. */
struct usage {
	uint64_t traced[BUDGET_ITEMS];
	struct interval bounds[BUDGET_ITEMS]; /* With what wasn't traced, or wasn't timed. */
	struct thread_totals threads;
	VECTOR(struct offender) offenders;
	VECTOR(struct found_call) calls;
	struct interval found[BUDGET_ITEMS]; /* What those spent. */
	bool judges_calls;
	bool traced_only; /* As asked, or since a filter can't be applied to untraced faults. */
	uint64_t in_kernel_mode; /* At most this many that are hidden from the user may pass the
				    filter. */
	const char *
		unrecorded[BUDGET_ITEMS]; /* The faults that the input leaves out, if they count. */
	uint64_t undecided[BUDGET_ITEMS]; /* By faults that might have passed the filter. */
	struct undecided undecided_by[ANSWERS];
	VECTOR(char *) doubts; /* Why the run can't pass: a line, then perhaps lines of remedy. */
	bool is_void; /* The command failed or was sampled, so no verdict is given. */
	const char *unbounded; /* Why `bounds` has no upper ends, if it hasn't. */
};

#define AUTO_USAGE CLEANUP(usage_free) struct usage

void usage_free(struct usage *usage);
PRINTF_LIKE(2, 3) void usage_doubt(struct usage *usage, const char *format, ...);

/* These are the exit statuses. */
enum verdict { VERDICT_WITHIN, VERDICT_OVER, VERDICT_UNSURE };

enum verdict budget_judge_item(const struct budget *budget, const struct usage *usage,
			       enum budget_item item);
enum verdict budget_judge(const struct budget *budget, const struct usage *usage);
