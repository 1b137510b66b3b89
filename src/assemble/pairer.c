#include "assemble/pairer.h"

/* What the page tables held once the fault was over. */
static void note_outcome(struct fault *fault, const struct fault_event *completion)
{
	if (!(completion->sampled & SAMPLED_PAGE_SIZE) || !completion->page_size)
		return;
	fault->page_shift = (uint8_t)__builtin_ctzll(completion->page_size);
	if (completion->sampled & SAMPLED_PHYSICAL)
		fault->evidence |= completion->physical ? EVIDENCE_OWN_FRAME : EVIDENCE_NO_FRAME;
}

void fault_from_event(const struct event *event, struct fault *fault)
{
	const struct fault_event *observed = &event->fault;

	*fault = (struct fault){
		.time_ns = event->time_ns,
		.duration_ns =
			observed->sampled & SAMPLED_DURATION ? observed->duration_ns : UNMEASURED,
		.blocked_ns =
			observed->sampled & SAMPLED_BLOCKED ? observed->blocked_ns : UNMEASURED,
		.ip = observed->ip,
		.address = observed->address,
		.weight = observed->weight,
		.detail = event->detail,
		.path = event->fault.path,
		.cpu = event->cpu,
		.evidence = observed->evidence,
		.type = observed->type,
		.mode = observed->mode,
		.observed_access = observed->access,
	};
	if (observed->type == FAULT_MINOR || observed->type == FAULT_MAJOR)
		note_outcome(fault, observed);
}

void pair_begin(struct pair *pair, const struct event *entry, bool sees_sleep)
{
	pair->fault.blocked_ns = sees_sleep ? 0 : UNMEASURED;
	pair->entry_physical = entry->fault.physical;
	pair->entry_sampled = entry->fault.sampled;
	pair->was_present = entry->fault.page_size != 0;
	pair->asleep_since_ns = 0;
}

void pair_switch(struct pair *pair, const struct event *event)
{
	if (!pair->place || pair->fault.blocked_ns == UNMEASURED)
		return;
	if (pair->asleep_since_ns && event->time_ns > pair->asleep_since_ns)
		pair->fault.blocked_ns += event->time_ns - pair->asleep_since_ns;
	pair->asleep_since_ns =
		event->type == EVENT_SWITCH_OUT && !event->preempted ? event->time_ns : 0;
}

bool pair_matches(const struct pair *pair, const struct event *completion, uint64_t page_size)
{
	/* 32-bit ARM rounds the completion's address down, so match by page. */
	return pair->place && (pair->fault.address ^ completion->fault.address) < page_size &&
	       completion->time_ns >= pair->fault.time_ns;
}

void pair_complete(struct pair *pair, const struct event *completion)
{
	const struct fault_event *done = &completion->fault;
	struct fault *fault = &pair->fault;

	fault->type = done->type;
	note_outcome(fault, done);
	if (done->sampled & SAMPLED_APART) {
		fault->blocked_ns = UNMEASURED;
		return;
	}
	fault->duration_ns = completion->time_ns - fault->time_ns;

	/* Some kernels always give a page size of 0, so trust it only if the other end's isn't. */
	if (!fault->page_shift || !(pair->entry_sampled & SAMPLED_PAGE_SIZE))
		return;
	/* x86's error code says absent and the page table says present: that is a NUMA hint. */
	if (pair->was_present || !(fault->evidence & EVIDENCE_PRESENT))
		fault->evidence |= pair->was_present ? EVIDENCE_PRESENT : EVIDENCE_ABSENT;
	if (pair->was_present && pair->entry_sampled & SAMPLED_PHYSICAL && !pair->entry_physical &&
	    done->physical)
		fault->evidence |= EVIDENCE_HAD_NO_FRAME;
	if (pair->was_present && pair->entry_sampled & done->sampled & SAMPLED_PHYSICAL &&
	    done->physical)
		fault->evidence |= done->physical == pair->entry_physical ? EVIDENCE_FRAME_KEPT
									  : EVIDENCE_FRAME_CHANGED;
}

void pair_abandon(struct pair *pair, enum fault_type type)
{
	pair->fault.type = (uint8_t)type;
	pair->fault.blocked_ns = UNMEASURED;
}
