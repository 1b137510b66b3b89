#include "cmd/record/flight.h"

#include "base/text.h"
#include "cmd/record/dump_file.h"
#include "cmd/record/long_faults.h"
#include "cmd/record/requests.h"
#include "format/recording/window.h"
#include "render/cause_text.h"

/* Triggers may make a few dumps in a row, and earn one more every five minutes: 288 a day. */
enum { DUMPS_IN_A_ROW = 5 };
#define EARN_DUMP_NS (300 * NS_PER_S)
/* After a dump, a trigger waits for a window's time, so that dumps don't repeat each other. */
#define LONGEST_PAUSE_NS (60 * NS_PER_S)
/* One incident is often several faults, so a dump waits a little for the rest of it. */
#define LONGEST_AFTERMATH_NS (100 * NS_PER_MS)
enum { AFTERMATHS_IN_WINDOW = 10 };

struct flight {
	struct sink sink;
	struct trace *trace;
	struct flight_options options;
	struct flight_progress *progress;
	struct window *window;
	struct dump_file file;
	struct long_faults long_faults;
	uint64_t max_bytes;
	uint64_t asked_ns;
	uint64_t pause_until_ns;
	uint64_t all_earned_ns; /* When it will have DUMPS_IN_A_ROW in hand again. */
	/* Triggers are the window's marks, and these count them from the start of the run. */
	uint64_t tried; /* A dump was begun for so many, */
	uint64_t accounted; /* and so many are in a file, or in `unsaved_triggers`. */
	struct window_state dumped; /* These two are of the dump that is under way. */
	char *news;
	char *slowest; /* These two describe the slowest trigger that waits for a dump. */
	struct buffer slowest_cause;
	uint64_t slowest_ns;
	uint64_t slowest_mark;
	bool is_waiting; /* Some trigger was, at the last tick. */
	bool has_told_of_storm;
	bool has_told_of_size;
};

static struct flight *flight_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct flight, sink);
}

static void note_trigger(struct flight *flight, const struct fault *fault, uint64_t least_ns)
{
	const struct task *task = catalog_task(&flight->trace->catalog, fault->task);
	struct window_state state = window_state(flight->window);
	bool is_timed = fault->duration_ns != UNMEASURED;
	uint64_t duration_ns = is_timed ? fault_held_ns(fault) : least_ns;
	struct buffer text = { 0 };

	if (flight->slowest_mark > MAX(flight->tried, state.dropped_marks) &&
	    duration_ns <= flight->slowest_ns)
		return;
	buffer_format(&text, "%s%s%s", is_timed || least_ns ? show_time(duration_ns).text : "one",
		      least_ns ? " or more" : "", task->tid == NO_PID ? "" : " in ");
	if (task->tid != NO_PID)
		buffer_format(&text, "%s/%d", trace_string(flight->trace, task->comm) ?: "?",
			      task->tid);
	flight->slowest_cause.size = 0;
	if (fault->concluded.cause > CAUSE_UNKNOWN) {
		buffer_text(&flight->slowest_cause, "\nmost of that time was spent ");
		cause_describe(&flight->slowest_cause, flight->trace, fault);
	}
	free(flight->slowest);
	flight->slowest = buffer_string(&text);
	flight->slowest_ns = duration_ns;
	flight->slowest_mark = state.marks + 1;
}

/* A stall that ended in a kill, or outlasted the run, passes by the time that it was seen to last.
 */
static bool passes_trigger(struct flight *flight, const struct fault *fault)
{
	struct filter *trigger = flight->options.trigger;
	uint64_t least_ns = fault->duration_ns == UNMEASURED
				    ? long_faults_least_ns(&flight->long_faults, fault)
				    : 0;
	bool passes = filter_matches(trigger, flight->trace, fault);

	if (!passes && least_ns) {
		struct fault timed = *fault;

		timed.duration_ns = timed.blocked_ns = least_ns;
		passes = filter_matches(trigger, flight->trace, &timed);
	}
	if (passes)
		note_trigger(flight, fault, least_ns);
	return passes;
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct flight *flight = flight_of(sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++)
		TRY(window_add_fault(flight->window, fault,
				     flight->options.trigger && passes_trigger(flight, fault)));
	return NULL;
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	return window_add_notice(flight_of(sink)->window, notice);
}

static uint64_t triggers_waiting(const struct flight *flight)
{
	struct window_state state = window_state(flight->window);

	return state.marks - MAX(flight->tried, state.dropped_marks);
}

static void add_reason(struct flight *flight, struct buffer *text)
{
	struct window_state state = window_state(flight->window);
	uint64_t waiting = triggers_waiting(flight);
	uint64_t unsaved = state.dropped_marks - MIN(state.dropped_marks, flight->accounted);

	buffer_format(text, "the last %s, ", show_time(window_length_ns(flight->window)).text);
	if (waiting)
		buffer_format(text, "for %s fault%s that passed the trigger",
			      show_count(waiting).text, plural(waiting));
	else
		buffer_text(text, "on SIGUSR2");
	if (waiting && flight->slowest_mark > state.dropped_marks)
		buffer_format(text, " (%s%s)%s", waiting > 1 && flight->slowest_ns ? "up to " : "",
			      flight->slowest, buffer_string(&flight->slowest_cause));
	if (state.is_shortened)
		buffer_format(text,
			      "\nthat is less than --keep asks for, as it is all that fits in %s",
			      show_size(flight->max_bytes).text);
	if (unsaved)
		buffer_format(text, "\n%s earlier fault%s that passed the trigger %s in no dump",
			      show_count(unsaved).text, plural(unsaved),
			      unsaved == 1 ? "is" : "are");
}

/* A full disk may have room again by the next one. */
static void tell_of_failure(struct flight *flight, struct error *error)
{
	remark_in_passing(&flight->trace->remarks, REMARK_ALERT, "a dump was lost: %s",
			  error->message);
	flight->progress->failed_dumps++;
	error_free(error);
}

static void account_for(struct flight *flight, uint64_t unsaved_until, uint64_t saved_until)
{
	flight->progress->unsaved_triggers += unsaved_until - MIN(unsaved_until, flight->accounted);
	flight->accounted = saved_until;
}

static void finish_dump(struct flight *flight)
{
	AUTO_FREE char *path = NULL;
	uint64_t bytes = flight->file.bytes.size;
	uint32_t period = flight->trace->info.period;
	uint64_t faults = flight->dumped.faults / period;

	if (!flight->file.stream)
		return;

	struct error *error = dump_file_finish(&flight->file, &path);

	if (error) {
		tell_of_failure(flight, error);
		return;
	}
	flight->progress->dumps++;
	flight->progress->bytes += bytes;
	account_for(flight, flight->dumped.dropped_marks, flight->dumped.marks);
	remark_in_passing(&flight->trace->remarks, REMARK_PROGRESS, "wrote %s: %s %s%s (%s) of %s",
			  path, show_count(faults).text, period > 1 ? "sample" : "fault",
			  plural(faults), show_size(bytes).text, flight->news);
}

static struct error *start_dump(struct flight *flight, bool ends_run)
{
	struct buffer news = { 0 };

	add_reason(flight, &news);
	if (!ends_run)
		long_faults_describe(&flight->long_faults, &news);
	free(flight->news);
	flight->news = buffer_string(&news);
	flight->dumped = window_state(flight->window);
	flight->tried = flight->dumped.marks;
	flight->is_waiting = flight->has_told_of_storm = false;

	AUTO_FREE char *note = string_format("dumped %s", flight->news);

	TRY(window_copy(flight->window, note, ends_run, &flight->file.bytes));

	struct error *error = dump_file_start(&flight->file);

	if (error)
		tell_of_failure(flight, error);
	return NULL;
}

static uint64_t time_until_earned(const struct flight *flight, uint64_t now_ns)
{
	uint64_t owed_ns = flight->all_earned_ns - MIN(flight->all_earned_ns, now_ns);

	return owed_ns - MIN(owed_ns, (DUMPS_IN_A_ROW - 1) * EARN_DUMP_NS);
}

static void tell_of_storm(struct flight *flight, uint64_t wait_ns)
{
	if (flight->has_told_of_storm)
		return;
	flight->has_told_of_storm = true;
	if (wait_ns)
		remark_in_passing(
			&flight->trace->remarks, REMARK_ALERT,
			"too many faults pass the trigger, so for %s they are only counted\n"
			"SIGUSR2 still dumps; for fewer, narrow --trigger",
			show_time(wait_ns).text);
	else
		remark_in_passing(&flight->trace->remarks, REMARK_ALERT,
				  "the last dump is still being written, so faults that pass the "
				  "trigger are only counted");
}

static void tell_of_size(struct flight *flight)
{
	if (flight->has_told_of_size || !window_state(flight->window).is_shortened)
		return;
	flight->has_told_of_size = true;
	remark_in_passing(&flight->trace->remarks, REMARK_ALERT,
			  "only the last %s fit in %s, which is less than --keep asks for\n"
			  "raise --max-size, or save fewer faults",
			  show_time(window_length_ns(flight->window)).text,
			  show_size(flight->max_bytes).text);
}

static bool has_waited_enough(struct flight *flight, uint64_t now_ns)
{
	uint64_t aftermath_ns =
		MIN(flight->options.keep_ns / AFTERMATHS_IN_WINDOW, LONGEST_AFTERMATH_NS);
	bool was_waiting = flight->is_waiting;

	flight->is_waiting = triggers_waiting(flight);
	if (flight->is_waiting && !was_waiting)
		flight->pause_until_ns = MAX(flight->pause_until_ns, now_ns + aftermath_ns);
	return flight->is_waiting && now_ns >= flight->pause_until_ns;
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct flight *flight = flight_of(sink);
	struct window *window = flight->window;

	if (flight->file.is_written)
		finish_dump(flight);
	take_request(&flight->asked_ns);
	long_faults_advance(&flight->long_faults, now_ns);
	TRY(window_advance(window, now_ns));

	/* A request is for the time before it, however long it has to wait. */
	uint64_t end_ns = MIN(now_ns, flight->asked_ns ?: now_ns);
	bool is_at_risk = window_trim(window, end_ns, flight->tried);
	bool is_asked = flight->asked_ns && now_ns >= flight->asked_ns + SETTLE_NS;
	uint64_t wait_ns = time_until_earned(flight, now_ns);
	bool is_triggered = (has_waited_enough(flight, now_ns) || is_at_risk) && !wait_ns;

	tell_of_size(flight);
	if (!flight->file.stream && is_asked) {
		flight->asked_ns = 0;
		return start_dump(flight, false);
	}
	if (!flight->file.stream && is_triggered) {
		flight->all_earned_ns = MAX(flight->all_earned_ns, now_ns) + EARN_DUMP_NS;
		flight->pause_until_ns = now_ns + MIN(flight->options.keep_ns, LONGEST_PAUSE_NS);
		return start_dump(flight, false);
	}
	/* A trigger that waits only for the disk is held for as long as there is room. */
	if (is_at_risk && (wait_ns || window_state(window).is_too_large)) {
		window_trim(window, end_ns, UINT64_MAX);
		tell_of_storm(flight, wait_ns);
	}
	return NULL;
}

static struct error *on_finish(struct sink *sink)
{
	struct flight *flight = flight_of(sink);
	uint64_t end_ns = flight->trace->info.end_ns;

	finish_dump(flight);
	take_request(&flight->asked_ns);
	TRY(window_advance(flight->window, end_ns));
	window_trim(flight->window, MIN(end_ns, flight->asked_ns ?: end_ns), flight->tried);
	if (flight->asked_ns || triggers_waiting(flight))
		TRY(start_dump(flight, true));
	finish_dump(flight);

	uint64_t marks = window_state(flight->window).marks;

	account_for(flight, marks, marks);
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct flight *flight = flight_of(sink);

	finish_dump(flight);
	buffer_free(&flight->file.bytes);
	window_destroy(flight->window);
	long_faults_free(&flight->long_faults);
	free(flight->news);
	free(flight->slowest);
	buffer_free(&flight->slowest_cause);
	free(flight);
}

struct error *flight_create(struct trace *trace, struct output_series *series,
			    const struct flight_options *options,
			    const struct recording_options *recording,
			    struct flight_progress *progress, struct sink **sink)
{
	struct stream *trial;

	TRY(output_series_begin(series, true, &trial));
	output_series_discard(series, trial);
	stream_abandon(trial);

	struct flight *flight = NEW(struct flight);

	flight->sink = (struct sink){ on_faults, on_notice, on_tick, on_finish, destroy };
	flight->trace = trace;
	flight->options = *options;
	flight->progress = progress;
	flight->max_bytes = recording->max_bytes;
	flight->file.series = series;
	flight->long_faults = (struct long_faults){ options->source, trace };
	flight->window = window_create(trace, options->keep_ns, recording);
	*sink = &flight->sink;
	return NULL;
}
