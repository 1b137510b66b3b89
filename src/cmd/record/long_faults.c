#include "cmd/record/long_faults.h"

#include "base/text.h"
#include "live/sources.h"

#include <stdio.h>

#define LOOK_EVERY_NS (20 * NS_PER_MS)
/* One that has ended reaches the sink well within this. */
#define REMEMBER_NS NS_PER_S

void long_faults_free(struct long_faults *faults)
{
	map_free_pointers(&faults->by_tid, free);
}

static void note(void *context, const struct task *task, const struct fault *fault)
{
	struct long_faults *faults = context;
	struct long_fault seen = { fault->time_ns, faults->looked_ns, task->tid };

	snprintf(seen.comm, sizeof(seen.comm), "%s",
		 trace_string(faults->trace, task->comm) ?: "?");
	free(map_get_pointer(&faults->by_tid, (uint32_t)task->tid));
	map_set_pointer(&faults->by_tid, (uint32_t)task->tid, memory_copy(&seen, sizeof(seen)));
}

void long_faults_advance(struct long_faults *faults, uint64_t now_ns)
{
	struct map before = faults->by_tid;

	if (now_ns < faults->looked_ns + LOOK_EVERY_NS)
		return;
	faults->looked_ns = now_ns;
	faults->by_tid = (struct map){ 0 };
	MAP_EACH(entry, &before) {
		struct long_fault *fault = entry->pointer;

		if (now_ns < fault->seen_ns + REMEMBER_NS)
			map_set_pointer(&faults->by_tid, (uint32_t)fault->tid, fault);
		else
			free(fault);
	}
	map_free(&before);
	fault_source_each_stuck(faults->source, now_ns, note, faults);
}

uint64_t long_faults_least_ns(const struct long_faults *faults, const struct fault *fault)
{
	int32_t tid = catalog_task(&faults->trace->catalog, fault->task)->tid;
	const struct long_fault *seen = map_get_pointer(&faults->by_tid, (uint32_t)tid);

	return seen && seen->began_ns == fault->time_ns ? seen->seen_ns - seen->began_ns : 0;
}

void long_faults_describe(const struct long_faults *faults, struct buffer *text)
{
	const struct long_fault *oldest = NULL;
	uint64_t count = 0;

	MAP_EACH(entry, &faults->by_tid) {
		const struct long_fault *fault = entry->pointer;

		if (fault->seen_ns != faults->looked_ns)
			continue;
		count++;
		if (!oldest || fault->began_ns < oldest->began_ns)
			oldest = fault;
	}
	if (oldest)
		buffer_format(text, "\nit lacks %s fault%s still under way (%s%s so far in %s/%d)",
			      show_count(count).text, plural(count), count > 1 ? "up to " : "",
			      show_time(oldest->seen_ns - oldest->began_ns).text, oldest->comm,
			      oldest->tid);
}
