#include "cmd/top/rates.h"

#include "base/hash.h"
#include "base/text.h"

#include <stdio.h>

#define OTHER "(other)"

enum {
	MAX_ROWS = 32768, /* Processes beyond these share one. */
	MAX_ROWS_WITH_IDLE = 4096,
};

static struct process_row *row_at(const struct process_rates *rates, uint32_t id)
{
	return table_at(&rates->rows, id);
}

void process_rates_init(struct process_rates *rates, enum row_kind kind, bool has_history)
{
	size_t history_size = has_history ? sizeof(float[RATES][RATE_HISTORY]) : 0;

	*rates = (struct process_rates){ .kind = kind, .has_history = has_history };
	table_init(&rates->rows, sizeof(struct process_row) + history_size,
		   sizeof(struct process_key));
}

void process_rates_free(struct process_rates *rates)
{
	for (uint32_t id = 1; id < rates->rows.count; id++) {
		free(row_at(rates, id)->cgroup);
		free(row_at(rates, id)->coming_causes);
	}
	table_free(&rates->rows);
}

/* A path's hash, or the next number that no other path has. */
static void number_cgroup(const struct process_rates *rates, const char *cgroup,
			  struct process_key *key)
{
	key->cgroup_number = (uint32_t)hash_bytes(cgroup, strlen(cgroup));
	for (uint32_t id; (id = table_find(&rates->rows, key)) &&
			  !text_equal(row_at(rates, id)->cgroup ?: "", cgroup);)
		key->cgroup_number++;
}

static struct process_key key_of(const struct process_rates *rates, int32_t pid,
				 const char *command, const char *cgroup)
{
	struct process_key key = { .pid = rates->kind == ROWS_BY_PID ? pid : NO_PID };

	if (rates->kind == ROWS_BY_CGROUP)
		number_cgroup(rates, cgroup, &key);
	else
		memcpy(key.command, command, strnlen(command, sizeof(key.command) - 1));
	return key;
}

void process_rates_add(struct process_rates *rates, const struct process_counts *process)
{
	const char *cgroup = rates->kind == ROWS_BY_COMM ? "" : process->cgroup;
	struct process_key key = key_of(rates, process->pid, process->command, cgroup);

	if (process->is_overflow ||
	    (rates->rows.count > MAX_ROWS && !table_find(&rates->rows, &key))) {
		cgroup = rates->kind == ROWS_BY_CGROUP ? OTHER : "";
		key = key_of(rates, NO_PID, OTHER, cgroup);
	}

	struct process_row *row = row_at(rates, table_intern(&rates->rows, &key));

	if (*cgroup && !text_equal(row->cgroup ?: "", cgroup)) {
		free(row->cgroup);
		row->cgroup = string_copy(cgroup);
	}
	row->coming[RATE_FAULTS] += fault_counts_total(&process->counts);
	row->coming[RATE_MAJOR] += process->counts.by_type[FAULT_MAJOR];
	row->coming[RATE_STALL] += process->counts.stall_ns;
	if (!process->cause)
		return;
	if (!row->coming_causes)
		row->coming_causes = memory_zeroed(CAUSES, sizeof(*row->coming_causes));
	row->coming_causes[process->cause] += process->cause_ns;
}

static void roll_causes(struct process_row *row)
{
	row->cause = CAUSE_NONE;
	row->cause_ns = 0;
	for (enum cause cause = CAUSE_UNKNOWN; cause < CAUSES && row->coming_causes; cause++) {
		if (row->coming_causes[cause] > row->cause_ns) {
			row->cause = cause;
			row->cause_ns = row->coming_causes[cause];
		}
	}
	free(row->coming_causes);
	row->coming_causes = NULL;
}

static void roll_row(struct process_rates *rates, struct process_row *row)
{
	for (size_t rate = 0; rate < RATES; rate++) {
		row->last[rate] = row->coming[rate];
		row->coming[rate] = 0;
		rates->last[rate] += row->last[rate];
		if (!rates->has_history)
			continue;

		float *history = row->history[rate];

		memmove(history, history + 1, (RATE_HISTORY - 1) * sizeof(*history));
		history[RATE_HISTORY - 1] =
			(float)process_rates_each_second(rates, row->last[rate]);
	}
	roll_causes(row);
	row->all_faults += row->last[RATE_FAULTS];
	row->idle_intervals = row->last[RATE_FAULTS] ? 0 : row->idle_intervals + 1;
}

void process_rates_roll(struct process_rates *rates, uint64_t interval_ns)
{
	struct process_rates old = *rates;
	uint32_t patience = old.rows.count > MAX_ROWS_WITH_IDLE ? 1 : RATE_HISTORY;

	process_rates_init(rates, old.kind, old.has_history);
	rates->interval_ns = interval_ns;
	for (uint32_t id = 1; id < old.rows.count; id++) {
		struct process_row *row = row_at(&old, id);

		roll_row(rates, row);
		if (row->idle_intervals >= patience)
			continue;
		memcpy(row_at(rates, table_intern(&rates->rows, &row->key)), row,
		       old.rows.record_size);
		row->cgroup = NULL;
	}
	process_rates_free(&old);
}

static bool is_chosen(const struct process_row *row, const struct process_choice *choice)
{
	char pid[16] = "";

	if (!(choice->with_idle ? row->all_faults : row->last[RATE_FAULTS]))
		return false;
	if (row->key.pid != NO_PID)
		snprintf(pid, sizeof(pid), "%d", row->key.pid);
	return !choice->text || strstr(pid, choice->text) ||
	       strcasestr(row->key.command, choice->text) ||
	       strcasestr(row->cgroup ?: "", choice->text);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct process_row *a = *(const struct process_row *const *)left;
	const struct process_row *b = *(const struct process_row *const *)right;
	enum rate_order order = *(const enum rate_order *)context;
	int by_pid = COMPARE(a->key.pid, b->key.pid);
	int by_command =
		strcmp(a->key.command, b->key.command) ?: strcmp(a->cgroup ?: "", b->cgroup ?: "");

	if (order == ORDER_PID)
		return by_pid ?: by_command;
	if (order == ORDER_COMMAND)
		return by_command ?: by_pid;
	if (a->last[order] != b->last[order])
		return COMPARE(b->last[order], a->last[order]);
	if (a->last[RATE_FAULTS] != b->last[RATE_FAULTS])
		return COMPARE(b->last[RATE_FAULTS], a->last[RATE_FAULTS]);
	return COMPARE(b->all_faults, a->all_faults) ?: by_pid ?: by_command;
}

void process_rates_rank(const struct process_rates *rates, const struct process_choice *choice,
			process_ranking *ranking)
{
	enum rate_order order = choice->order;

	ranking->count = 0;
	for (uint32_t id = 1; id < rates->rows.count; id++)
		if (is_chosen(row_at(rates, id), choice))
			VECTOR_PUSH(ranking, row_at(rates, id));
	if (ranking->count)
		qsort_r(ranking->items, ranking->count, sizeof(void *), compare_rows, &order);
}
