/* Each row's faults in the interval just past and in those before it: what top shows. */
#pragma once

#include "trace/process_counts.h"

enum { RATE_HISTORY = 30 };

/* The first three are rates too, each for a second. */
enum rate_order { RATE_FAULTS, RATE_MAJOR, RATE_STALL, RATES, ORDER_PID = RATES, ORDER_COMMAND };

/* What a row is: a process, or all that share a name or a cgroup. */
enum row_kind { ROWS_BY_PID, ROWS_BY_COMM, ROWS_BY_CGROUP, ROW_KINDS };

/* A process that execs or is renamed goes on in a new row. What rows don't differ by is unknown. */
struct process_key {
	int32_t pid;
	char command[COMMAND_SIZE];
	uint32_t cgroup_number; /* Stands for the row's `cgroup`. */
};

struct process_row {
	struct process_key key;
	char *cgroup; /* The latest, or NULL. */
	uint64_t coming[RATES]; /* In the interval that is running. */
	uint64_t last[RATES];
	uint64_t *coming_causes; /* Its stall by cause, or NULL while it has had no slow fault. */
	enum cause cause; /* The one with the most stall in the last interval, */
	uint64_t cause_ns; /* and that stall. */
	uint64_t all_faults; /* Of the intervals that have ended. */
	uint32_t idle_intervals;
	float history[][RATE_HISTORY]; /* Of each rate, oldest first, if rows have one. */
};

/* "" if it is unknown. */
static inline const char *process_row_name(const struct process_row *row, enum row_kind kind)
{
	return kind == ROWS_BY_CGROUP ? row->cgroup ?: "" : row->key.command;
}

struct process_rates {
	enum row_kind kind;
	bool has_history; /* Which is four fifths of a row. */
	struct table rows;
	uint64_t last[RATES]; /* Of every process. */
	uint64_t interval_ns; /* The last one's length; 0 until one has ended. */
};

typedef VECTOR(const struct process_row *) process_ranking;

void process_rates_init(struct process_rates *rates, enum row_kind kind, bool has_history);
void process_rates_free(struct process_rates *rates);
void process_rates_add(struct process_rates *rates, const struct process_counts *process);
/* Ends the running interval, and forgets rows that have long been idle. */
void process_rates_roll(struct process_rates *rates, uint64_t interval_ns);

struct process_choice {
	enum rate_order order;
	const char *text; /* Part of a pid, a command or a cgroup, in either case; or NULL. */
	bool with_idle; /* Those with no fault in the last interval. */
};

/* Replaces `ranking`, whose rows last until the next roll. */
void process_rates_rank(const struct process_rates *rates, const struct process_choice *choice,
			process_ranking *ranking);

static inline double process_rates_each_second(const struct process_rates *rates, uint64_t count)
{
	return rates->interval_ns ? (double)count * (double)NS_PER_S / (double)rates->interval_ns
				  : 0;
}
