#include "cmd/check/thread_bounds.h"

static uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

void thread_bounds_free(struct thread_bounds *bounds)
{
	VECTOR_FREE(&bounds->spans);
	VECTOR_FREE(&bounds->waiting);
}

void thread_bounds_open_span(struct thread_bounds *bounds, task_id task, uint64_t from_ns)
{
	const struct counts unbounded = { { UNMEASURED, UNMEASURED } };
	struct span span = { .from_ns = MAX(from_ns, bounds->born_ns),
			     .until_ns = UINT64_MAX,
			     .task = task,
			     .low_at_start = bounds->hidden,
			     .low_at_end = bounds->hidden,
			     .high_at_end = unbounded };

	if (span.from_ns > bounds->born_ns)
		span.high_at_start = unbounded;
	VECTOR_PUSH(&bounds->spans, span);
}

void thread_bounds_close_span(struct thread_bounds *bounds, uint64_t time_ns)
{
	if (!bounds->spans.count)
		return;

	struct span *span = &bounds->spans.items[bounds->spans.count - 1];

	span->until_ns = MIN(span->until_ns, time_ns);
}

struct span *thread_bounds_span_at(struct thread_bounds *bounds, uint64_t time_ns)
{
	for (size_t i = bounds->spans.count; i--;) {
		struct span *span = &bounds->spans.items[i];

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

/* Takes an upper bound. `traced` must hold only faults that ended before the reading began. */
static void take_high(struct thread_bounds *bounds, struct waiting_reading *waiting)
{
	const struct counter_reading *reading = &waiting->reading;

	waiting->gave_high = true;
	waiting->traced_before = bounds->traced.of[COUNT_ALL];
	waiting->last_fault_ns = bounds->last_fault_ns;
	bounds->has_escaped |=
		bounds->exit_ns && reading->began_ns > bounds->exit_ns && !waiting->is_exiting;
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t high = excess(reading->counts.of[kind], bounds->traced.of[kind]);

		bounds->is_confused |= reading->counts.of[kind] <
				       bounds->traced.of[kind] + bounds->hidden.of[kind];
		VECTOR_EACH(span, &bounds->spans) {
			if (reading->began_ns >= span->from_ns)
				span->high_at_start.of[kind] =
					MIN(span->high_at_start.of[kind], high);
			if (high > bounds->hidden.of[kind])
				suspect(span, bounds->quiet_ns, reading->ended_ns);
			if (reading->began_ns >= span->until_ns)
				span->high_at_end.of[kind] = MIN(span->high_at_end.of[kind], high);
		}
	}
}

/* Takes a lower bound. `traced` must hold all earlier faults, but for at most `doubtful`. */
static void take_low(struct thread_bounds *bounds, const struct waiting_reading *waiting,
		     uint64_t doubtful)
{
	const struct counter_reading *reading = &waiting->reading;

	bounds->last_low_ns = reading->ended_ns;
	if (!doubtful && waiting->traced_before == bounds->traced.of[COUNT_ALL])
		bounds->quiet_ns = waiting->last_fault_ns;
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t low = excess(reading->counts.of[kind], bounds->traced.of[kind] + doubtful);

		bounds->hidden.of[kind] = MAX(bounds->hidden.of[kind], low);
		VECTOR_EACH(span, &bounds->spans) {
			if (reading->ended_ns <= span->from_ns)
				span->low_at_start.of[kind] = bounds->hidden.of[kind];
			if (reading->ended_ns <= span->until_ns)
				span->low_at_end.of[kind] = bounds->hidden.of[kind];
		}
	}
}

/* Uses the readings that precede a fault which lasted from `began_ns` to `ended_ns`. */
static void take_readings(struct thread_bounds *bounds, uint64_t began_ns, uint64_t ended_ns,
			  uint64_t doubtful)
{
	size_t used = 0;

	VECTOR_EACH(waiting, &bounds->waiting) {
		if (waiting->reading.began_ns > ended_ns)
			break;
		if (!waiting->gave_high)
			take_high(bounds, waiting);
		if (waiting->reading.ended_ns < began_ns) {
			take_low(bounds, waiting, doubtful);
			used++;
		}
	}
	bounds->waiting.count -= used;
	if (used)
		memmove(bounds->waiting.items, bounds->waiting.items + used,
			bounds->waiting.count * sizeof(*bounds->waiting.items));
}

void thread_bounds_add_reading(struct thread_bounds *bounds, const struct thread_counters *counters)
{
	VECTOR_PUSH(&bounds->waiting,
		    (struct waiting_reading){ counters->reading, counters->is_exiting });
}

void thread_bounds_add_fault(struct thread_bounds *bounds, const struct fault *fault)
{
	bool is_timed = fault->duration_ns != UNMEASURED;
	uint64_t ended_ns = fault->time_ns + (is_timed ? fault->duration_ns : 0);

	/* The kernel's counters, like its completion events, leave out unfinished faults. */
	if (fault->type != FAULT_MINOR && fault->type != FAULT_MAJOR)
		return;
	/* An untimed fault is stamped after it was counted, so an earlier reading may hold it. */
	take_readings(bounds, fault->time_ns, ended_ns, !is_timed);
	bounds->traced.of[COUNT_ALL]++;
	bounds->traced.of[COUNT_MAJOR] += fault->type == FAULT_MAJOR;
	bounds->last_fault_ns = ended_ns;
}

static void lower(struct counts *low, struct counts by)
{
	for (size_t kind = 0; kind < COUNT_KINDS; kind++)
		low->of[kind] = excess(low->of[kind], by.of[kind]);
}

void thread_bounds_add_call(struct thread_bounds *bounds, uint64_t began_ns, uint64_t ended_ns,
			    struct counts counts)
{
	take_readings(bounds, began_ns, ended_ns, 0);
	/* A reading from within a long call has been used, and took some of these for others. */
	if (bounds->last_low_ns >= began_ns) {
		lower(&bounds->hidden, counts);
		VECTOR_EACH(span, &bounds->spans) {
			if (span->from_ns >= began_ns)
				lower(&span->low_at_start, counts);
			if (span->until_ns >= began_ns)
				lower(&span->low_at_end, counts);
		}
	}
	for (size_t kind = 0; kind < COUNT_KINDS; kind++)
		bounds->traced.of[kind] += counts.of[kind];
	bounds->last_fault_ns = ended_ns;
}

void thread_bounds_advance(struct thread_bounds *bounds, uint64_t time_ns)
{
	take_readings(bounds, time_ns, time_ns, 0);
}

void thread_bounds_finish(struct thread_bounds *bounds, uint64_t end_ns)
{
	thread_bounds_close_span(bounds, end_ns);
	thread_bounds_advance(bounds, UINT64_MAX);
	/* The last reading comes just after the end. Its faults are charged to an open span. */
	VECTOR_EACH(span, &bounds->spans)
		if (span->until_ns == end_ns)
			span->low_at_end = bounds->hidden;
}

/* The thread exited before it could be read again, so use the growth of its process's sum. */
static void close_from_exit(struct thread_bounds *bounds, struct span *span)
{
	struct exited_residual *residual = exited_task_residual(&bounds->exited_task);

	if (!residual || residual->unknown.of[COUNT_ALL])
		suspect(span, bounds->quiet_ns, span->until_ns);
	if (!residual)
		return;
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t rest = residual->is_charged ? 0 : residual->unknown.of[kind];

		span->high_at_end.of[kind] = bounds->hidden.of[kind] + rest;
		if (residual->is_exact && span->until_ns == bounds->exit_ns)
			span->low_at_end.of[kind] = span->high_at_end.of[kind];
	}
	residual->is_charged = true;
}

void thread_bounds_hidden_in(struct thread_bounds *bounds, struct span *span,
			     struct interval hidden[COUNT_KINDS])
{
	if (span->high_at_end.of[COUNT_ALL] == UNMEASURED)
		close_from_exit(bounds, span);
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		uint64_t high = span->high_at_end.of[kind];

		hidden[kind].low = excess(span->low_at_end.of[kind], span->high_at_start.of[kind]);
		hidden[kind].high =
			high == UNMEASURED ? high : excess(high, span->low_at_start.of[kind]);
		if (bounds->is_confused)
			hidden[kind] = (struct interval){ 0, UNMEASURED };
	}
	if (bounds->is_confused)
		span->suspect_ns = span->until_ns - span->from_ns;
}
