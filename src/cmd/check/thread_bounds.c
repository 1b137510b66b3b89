#include "cmd/check/thread_bounds.h"

static uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

void account_free(struct account *account)
{
	VECTOR_FREE(&account->spans);
	VECTOR_FREE(&account->waiting);
}

void account_open_span(struct account *account, task_id task, uint64_t from_ns)
{
	const struct counts unbounded = { { UNMEASURED, UNMEASURED } };
	struct span span = { .from_ns = MAX(from_ns, account->born_ns),
			     .until_ns = UINT64_MAX,
			     .task = task,
			     .low_at_start = account->hidden,
			     .low_at_end = account->hidden,
			     .high_at_end = unbounded };

	if (span.from_ns > account->born_ns)
		span.high_at_start = unbounded;
	VECTOR_PUSH(&account->spans, span);
}

void account_close_span(struct account *account, uint64_t time_ns)
{
	if (!account->spans.count)
		return;

	struct span *span = &account->spans.items[account->spans.count - 1];

	span->until_ns = MIN(span->until_ns, time_ns);
}

struct span *account_span_at(struct account *account, uint64_t time_ns)
{
	for (size_t i = account->spans.count; i--;) {
		struct span *span = &account->spans.items[i];

		if (time_ns >= span->from_ns && time_ns <= span->until_ns)
			return span;
	}
	return NULL;
}

static void suspect(struct span *span, uint64_t from_ns, uint64_t until_ns)
{
	from_ns = MAX(from_ns, MAX(span->from_ns, span->suspect_until_ns));
	until_ns = MIN(until_ns, span->until_ns);
	span->suspect_ns += excess(until_ns, from_ns);
	span->suspect_until_ns = MAX(span->suspect_until_ns, until_ns);
}

/* For when `traced` holds only faults that ended before the reading began. */
static void take_high(struct account *account, struct waiting_reading *waiting)
{
	const struct counter_reading *reading = &waiting->reading;

	waiting->gave_high = true;
	waiting->traced_before = account->traced.of[COUNT_ALL];
	waiting->last_fault_ns = account->last_fault_ns;
	account->has_escaped |=
		account->exit_ns && reading->began_ns > account->exit_ns && !waiting->is_exiting;
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t high = excess(reading->counts.of[kind], account->traced.of[kind]);

		account->is_confused |= reading->counts.of[kind] <
					account->traced.of[kind] + account->hidden.of[kind];
		VECTOR_EACH(span, &account->spans) {
			if (reading->began_ns >= span->from_ns)
				span->high_at_start.of[kind] =
					MIN(span->high_at_start.of[kind], high);
			if (high > account->hidden.of[kind])
				suspect(span, account->quiet_ns, reading->ended_ns);
			if (reading->began_ns >= span->until_ns)
				span->high_at_end.of[kind] = MIN(span->high_at_end.of[kind], high);
		}
	}
}

/* For when `traced` holds all that began before the reading ended, but for `doubtful` more. */
static void take_low(struct account *account, const struct waiting_reading *waiting,
		     uint64_t doubtful)
{
	const struct counter_reading *reading = &waiting->reading;

	if (!doubtful && waiting->traced_before == account->traced.of[COUNT_ALL])
		account->quiet_ns = waiting->last_fault_ns;
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t low =
			excess(reading->counts.of[kind], account->traced.of[kind] + doubtful);

		account->hidden.of[kind] = MAX(account->hidden.of[kind], low);
		VECTOR_EACH(span, &account->spans) {
			if (reading->ended_ns <= span->from_ns)
				span->low_at_start.of[kind] = account->hidden.of[kind];
			if (reading->ended_ns <= span->until_ns)
				span->low_at_end.of[kind] = account->hidden.of[kind];
		}
	}
}

/* Uses the readings that precede a fault which lasted from `began_ns` to `ended_ns`. */
static void take_readings(struct account *account, uint64_t began_ns, uint64_t ended_ns,
			  uint64_t doubtful)
{
	size_t used = 0;

	VECTOR_EACH(waiting, &account->waiting) {
		if (waiting->reading.began_ns > ended_ns)
			break;
		if (!waiting->gave_high)
			take_high(account, waiting);
		if (waiting->reading.ended_ns < began_ns) {
			take_low(account, waiting, doubtful);
			used++;
		}
	}
	account->waiting.count -= used;
	if (used)
		memmove(account->waiting.items, account->waiting.items + used,
			account->waiting.count * sizeof(*account->waiting.items));
}

void account_add_reading(struct account *account, const struct thread_counters *counters)
{
	VECTOR_PUSH(&account->waiting,
		    (struct waiting_reading){ counters->reading, counters->is_exiting });
}

void account_add_fault(struct account *account, const struct fault *fault)
{
	bool is_timed = fault->duration_ns != UNMEASURED;
	uint64_t ended_ns = fault->time_ns + (is_timed ? fault->duration_ns : 0);

	/* The kernel counts a fault just before it says that the fault is complete. */
	if (fault->type != FAULT_MINOR && fault->type != FAULT_MAJOR)
		return;
	/* With no duration its time is that of its end, so an earlier reading may include it. */
	take_readings(account, fault->time_ns, ended_ns, !is_timed);
	account->traced.of[COUNT_ALL]++;
	account->traced.of[COUNT_MAJOR] += fault->type == FAULT_MAJOR;
	account->last_fault_ns = ended_ns;
}

void account_advance(struct account *account, uint64_t time_ns)
{
	take_readings(account, time_ns, time_ns, 0);
}

void account_finish(struct account *account, uint64_t end_ns)
{
	account_close_span(account, end_ns);
	account_advance(account, UINT64_MAX);
	/* The last reading comes just after the end, and a thread that runs on answers for it. */
	VECTOR_EACH(span, &account->spans)
		if (span->until_ns == end_ns)
			span->low_at_end = account->hidden;
}

/* With no reading after the span, what the thread left behind has to do for one. */
static void close_from_legacy(struct account *account, struct span *span)
{
	struct estate_gap *gap = legacy_gap(&account->legacy);

	if (!gap || gap->unknown.of[COUNT_ALL])
		suspect(span, account->quiet_ns, span->until_ns);
	if (!gap)
		return;
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t rest = gap->is_charged ? 0 : gap->unknown.of[kind];

		span->high_at_end.of[kind] = account->hidden.of[kind] + rest;
		if (gap->is_exact && span->until_ns == account->exit_ns)
			span->low_at_end.of[kind] = span->high_at_end.of[kind];
	}
	gap->is_charged = true;
}

void account_hidden_in(struct account *account, struct span *span,
		       struct interval hidden[COUNT_KINDS])
{
	if (span->high_at_end.of[COUNT_ALL] == UNMEASURED)
		close_from_legacy(account, span);
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t high = span->high_at_end.of[kind];

		hidden[kind].low = excess(span->low_at_end.of[kind], span->high_at_start.of[kind]);
		hidden[kind].high =
			high == UNMEASURED ? high : excess(high, span->low_at_start.of[kind]);
		if (account->is_confused)
			hidden[kind] = (struct interval){ 0, UNMEASURED };
	}
	if (account->is_confused)
		span->suspect_ns = span->until_ns - span->from_ns;
}
