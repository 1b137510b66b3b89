#include "assemble/maps_check.h"

#include "assemble/mapping_changes.h"
#include "assemble/regions.h"
#include "base/text.h"

enum { MAX_HELD_FAULTS = 50000, FEWEST_TO_EXPLAIN = 32 };

enum verdict {
	VERDICT_AGREES,
	VERDICT_ADDS, /* The reading knows memory, or a name for it, that the input didn't. */
	VERDICT_CONTRADICTS,
};

struct doubt {
	struct fault fault;
	ticket place;
	enum verdict verdict;
};

struct recheck {
	struct process *process; /* NULL once it is dropped. */
	struct recheck *next;
	struct maps_reading reading;
	VECTOR(struct doubt) doubts;
	mapping_id agreed; /* The latest mapping that passed, and where. */
	struct range agreed_range;
};

static bool is_same_file(const struct catalog *catalog, const struct mapping *mapping,
			 const struct map_event *seen)
{
	const struct object *file = catalog_object(catalog, mapping->object);

	/* A rename changes the path, and overlayfs can show two inodes for one file. */
	return (file->identity.inode == seen->identity.inode ||
		text_starts(seen->path, catalog_string(catalog, file->path))) &&
	       mapping->start - mapping->file_offset == seen->start - seen->file_offset;
}

static enum verdict judge(const struct catalog *catalog, const struct mapping *mapping,
			  const struct map_event *seen)
{
	const char *region = catalog_string(catalog, mapping->region);
	bool is_file = region_path_is_file(seen->path);

	if (mapping->type == REGION_UNKNOWN)
		return VERDICT_ADDS;
	if (mapping->type == REGION_SPECIAL || !region)
		return VERDICT_AGREES;
	if (mapping_has_file(mapping))
		return is_file && is_same_file(catalog, mapping, seen) ? VERDICT_AGREES
								       : VERDICT_CONTRADICTS;
	if (is_file)
		return VERDICT_CONTRADICTS;
	if (mapping->type != REGION_ANON && mapping->type != REGION_SHMEM)
		return VERDICT_AGREES;
	if (region_path_is_label(seen->path))
		return text_equal(strchr(seen->path, ':'), strchr(region, ':') ?: "")
			       ? VERDICT_AGREES
			       : VERDICT_ADDS;
	return region_path_is_label(region) || text_equal(seen->path, "[heap]") ? VERDICT_ADDS
										: VERDICT_AGREES;
}

static int compare_to_map(const void *address, const void *item)
{
	const struct map_event *map = item;

	return (*(const uint64_t *)address >= map->end) - (*(const uint64_t *)address < map->start);
}

static void free_recheck(struct recheck *recheck)
{
	VECTOR_FREE(&recheck->reading.maps);
	buffer_free(&recheck->reading.paths);
	VECTOR_FREE(&recheck->doubts);
	free(recheck);
}

static void take_reading(struct rechecker *rechecker, struct thread *thread)
{
	struct system_probe *probe = rechecker->placer->probe;
	struct recheck *recheck = NEW(struct recheck);
	bool read = probe->read_maps(probe, thread->task.pid, thread->task.tid, &recheck->reading);

	thread->process->rechecked_ns = recheck->reading.began_ns;
	if (!read || !recheck->reading.maps.count) {
		free_recheck(recheck);
		return;
	}
	recheck->process = thread->process;
	thread->process->recheck = recheck;
	*(rechecker->first ? &rechecker->last->next : &rechecker->first) = recheck;
	rechecker->last = recheck;
}

static void correct_mapping(struct placer *placer, struct process *process,
			    const struct map_event *seen, uint64_t began_ns)
{
	for (struct range part = { seen->start }; part.start < seen->end; part.start = part.end) {
		const struct area *area = address_space_at_or_above(&process->space, part.start);
		bool is_gap = !area || area->mapping.start > part.start;

		part.end = !area    ? seen->end
			   : is_gap ? MIN(area->mapping.start, seen->end)
				    : MIN(area->mapping.end, seen->end);
		if (is_gap || (area->history.announced_ns < began_ns &&
			       judge(&placer->trace->catalog, &area->mapping, seen)))
			change_correct(placer, process, seen, part);
	}
}

static void apply(struct placer *placer, struct recheck *recheck)
{
	struct process *process = recheck->process;
	uint64_t next = 0;

	VECTOR_EACH(doubt, &recheck->doubts) {
		const struct area *area = address_space_find(&process->space, doubt->fault.address);

		if (area && area->history.announced_ns > doubt->fault.time_ns &&
		    (doubt->verdict == VERDICT_CONTRADICTS || !doubt->fault.mapping))
			doubt->verdict = VERDICT_AGREES;
	}
	VECTOR_EACH(seen, &recheck->reading.maps) {
		address_space_unmap_older(&process->space, next, seen->start,
					  recheck->reading.began_ns);
		correct_mapping(placer, process, seen, recheck->reading.began_ns);
		next = seen->end;
	}
	VECTOR_EACH(doubt, &recheck->doubts) {
		const struct catalog *catalog = &placer->trace->catalog;
		mapping_id *mapping = &doubt->fault.mapping;

		/* Whether it faulted before or after an unseen change, nothing says. */
		if (doubt->verdict == VERDICT_CONTRADICTS)
			*mapping = 0;
		if (doubt->verdict != VERDICT_ADDS)
			continue;

		mapping_id now = placer_data(placer, process, doubt->fault.address);

		if (!*mapping || !catalog_mapping(catalog, now)->object)
			*mapping = now ?: *mapping;
	}
}

static void pass_on(struct rechecker *rechecker, ticket place, const struct fault *fault)
{
	rechecker->nameless += fault->mapping ? 0 : fault->weight;
	sequencer_fault(rechecker->sequencer, place, fault);
}

static void let_go(struct rechecker *rechecker, struct recheck *recheck)
{
	VECTOR_EACH(doubt, &recheck->doubts)
		pass_on(rechecker, doubt->place, &doubt->fault);
	rechecker->held -= recheck->doubts.count;
	if (recheck->process->recheck == recheck)
		recheck->process->recheck = NULL;
	recheck->process = NULL;
}

static bool hold(struct rechecker *rechecker, struct thread *thread, ticket place,
		 const struct fault *fault)
{
	const struct catalog *catalog = &rechecker->placer->trace->catalog;

	/* A reading that began before the fault may not show what it touched. */
	if (fault->time_ns >= thread->process->rechecked_ns)
		take_reading(rechecker, thread);

	struct recheck *recheck = thread->process->recheck;

	if (!recheck || (fault->mapping == recheck->agreed &&
			 range_holds(recheck->agreed_range, fault->address)))
		return false;

	const struct map_event *seen =
		bsearch(&fault->address, recheck->reading.maps.items, recheck->reading.maps.count,
			sizeof(*seen), compare_to_map);

	if (!seen)
		return false;

	struct doubt doubt = { *fault, place,
			       judge(catalog, catalog_mapping(catalog, fault->mapping), seen) };

	if (doubt.verdict == VERDICT_AGREES) {
		recheck->agreed = fault->mapping;
		recheck->agreed_range = (struct range){ seen->start, seen->end };
		return false;
	}
	if (rechecker->held == MAX_HELD_FAULTS) {
		if (doubt.verdict == VERDICT_CONTRADICTS)
			doubt.fault.mapping = 0;
		pass_on(rechecker, place, &doubt.fault);
		return true;
	}
	doubt.place = place ?: sequencer_reserve(rechecker->sequencer, fault->time_ns);
	VECTOR_PUSH(&recheck->doubts, doubt);
	rechecker->held++;
	return true;
}

void rechecker_take(struct rechecker *rechecker, struct thread *thread, ticket place,
		    const struct fault *fault)
{
	if (!hold(rechecker, thread, place, fault))
		pass_on(rechecker, place, fault);
}

void rechecker_advance(struct rechecker *rechecker, uint64_t now_ns)
{
	while (rechecker->first && rechecker->first->reading.ended_ns <= now_ns) {
		struct recheck *recheck = rechecker->first;

		rechecker->first = recheck->next;
		if (recheck->process) {
			apply(rechecker->placer, recheck);
			let_go(rechecker, recheck);
		}
		free_recheck(recheck);
	}
}

void rechecker_drop(struct rechecker *rechecker, struct process *process)
{
	for (struct recheck *recheck = rechecker->first; process->recheck; recheck = recheck->next)
		if (recheck->process == process)
			let_go(rechecker, recheck);
	process->rechecked_ns = 0;
}

void rechecker_explain(const struct rechecker *rechecker)
{
	struct trace *trace = rechecker->placer->trace;

	if (rechecker->nameless >= FEWEST_TO_EXPLAIN && !(trace->info.flags & TRACE_EXACT_MAPPINGS))
		remark(&trace->remarks, REMARK_NOTE,
		       "the memory of %s faults has no name: it changed unseen, as by mremap\n"
		       "pgflt follows such changes as root, without --light",
		       show_count(rechecker->nameless).text);
}
