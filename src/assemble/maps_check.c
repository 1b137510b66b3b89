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
	reorder_slot place;
	enum verdict verdict;
};

struct maps_check {
	struct process *process; /* NULL once it is dropped. */
	struct maps_check *next;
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

static void free_check(struct maps_check *check)
{
	VECTOR_FREE(&check->reading.maps);
	buffer_free(&check->reading.paths);
	VECTOR_FREE(&check->doubts);
	free(check);
}

static void take_reading(struct maps_checker *maps_checker, struct thread *thread)
{
	struct system_probe *probe = maps_checker->resolver->probe;
	struct maps_check *check = NEW(struct maps_check);
	bool read = probe->read_maps(probe, thread->task.pid, thread->task.tid, &check->reading);

	thread->process->checked_ns = check->reading.began_ns;
	if (!read || !check->reading.maps.count) {
		free_check(check);
		return;
	}
	check->process = thread->process;
	thread->process->check = check;
	*(maps_checker->first ? &maps_checker->last->next : &maps_checker->first) = check;
	maps_checker->last = check;
}

static void correct_mapping(struct resolver *resolver, struct process *process,
			    const struct map_event *seen, uint64_t began_ns)
{
	for (struct range part = { seen->start }; part.start < seen->end; part.start = part.end) {
		const struct area *area = address_space_at_or_above(&process->space, part.start);
		bool is_gap = !area || area->mapping.start > part.start;

		part.end = !area    ? seen->end
			   : is_gap ? MIN(area->mapping.start, seen->end)
				    : MIN(area->mapping.end, seen->end);
		if (is_gap || (area->history.announced_ns < began_ns &&
			       judge(&resolver->trace->catalog, &area->mapping, seen)))
			change_correct(resolver, process, seen, part,
				       !process->program.is_unverified &&
					       (is_gap || area->history.is_unannounced ||
						area->mapping.object));
	}
}

static void apply(struct resolver *resolver, struct maps_check *check)
{
	struct process *process = check->process;
	uint64_t next = 0;

	VECTOR_EACH(doubt, &check->doubts) {
		const struct area *area = address_space_find(&process->space, doubt->fault.address);

		/* A record from after the fault, or from during the reading, explains the
		 * difference. */
		if (area &&
		    area->history.announced_ns >
			    MIN(doubt->fault.time_ns, check->reading.began_ns) &&
		    (doubt->verdict == VERDICT_CONTRADICTS || !doubt->fault.mapping))
			doubt->verdict = VERDICT_AGREES;
	}
	VECTOR_EACH(seen, &check->reading.maps) {
		address_space_unmap_older(&process->space, next, seen->start,
					  check->reading.began_ns);
		correct_mapping(resolver, process, seen, check->reading.began_ns);
		next = seen->end;
	}
	process->program.is_unverified = false;
	address_space_clear(&process->set_aside);
	VECTOR_EACH(doubt, &check->doubts) {
		const struct catalog *catalog = &resolver->trace->catalog;
		mapping_id *mapping = &doubt->fault.mapping;

		/* The mapping changed unseen, and the fault may have come before or after that. */
		if (doubt->verdict == VERDICT_CONTRADICTS)
			*mapping = 0;
		if (doubt->verdict != VERDICT_ADDS)
			continue;

		mapping_id now = resolve_data(resolver, process, doubt->fault.address);

		if (!*mapping || !catalog_mapping(catalog, now)->object)
			*mapping = now ?: *mapping;
	}
}

static void pass_on(struct maps_checker *maps_checker, reorder_slot place,
		    const struct fault *fault)
{
	maps_checker->nameless += fault->mapping ? 0 : fault->weight;
	reorder_fault(maps_checker->reorder, place, fault);
}

static void let_go(struct maps_checker *maps_checker, struct maps_check *check)
{
	VECTOR_EACH(doubt, &check->doubts)
		pass_on(maps_checker, doubt->place, &doubt->fault);
	maps_checker->held -= check->doubts.count;
	if (check->process->check == check)
		check->process->check = NULL;
	check->process = NULL;
}

static bool hold(struct maps_checker *maps_checker, struct thread *thread, reorder_slot place,
		 const struct fault *fault)
{
	const struct catalog *catalog = &maps_checker->resolver->trace->catalog;

	/* A copy of /proc/PID/maps from before the fault may lack the mapping that it touched. */
	if (fault->time_ns >= thread->process->checked_ns)
		take_reading(maps_checker, thread);

	struct maps_check *check = thread->process->check;

	if (!check ||
	    (fault->mapping == check->agreed && range_holds(check->agreed_range, fault->address)))
		return false;

	const struct map_event *seen =
		bsearch(&fault->address, check->reading.maps.items, check->reading.maps.count,
			sizeof(*seen), compare_to_map);

	if (!seen)
		return false;

	struct doubt doubt = { *fault, place,
			       judge(catalog, catalog_mapping(catalog, fault->mapping), seen) };

	if (doubt.verdict == VERDICT_AGREES) {
		check->agreed = fault->mapping;
		check->agreed_range = (struct range){ seen->start, seen->end };
		return false;
	}
	if (maps_checker->held == MAX_HELD_FAULTS) {
		if (doubt.verdict == VERDICT_CONTRADICTS)
			doubt.fault.mapping = 0;
		pass_on(maps_checker, place, &doubt.fault);
		return true;
	}
	doubt.place = place ?: reorder_reserve(maps_checker->reorder, fault->time_ns);
	VECTOR_PUSH(&check->doubts, doubt);
	maps_checker->held++;
	return true;
}

void maps_checker_take(struct maps_checker *maps_checker, struct thread *thread, reorder_slot place,
		       const struct fault *fault)
{
	if (!hold(maps_checker, thread, place, fault))
		pass_on(maps_checker, place, fault);
}

void maps_checker_advance(struct maps_checker *maps_checker, uint64_t now_ns)
{
	while (maps_checker->first && maps_checker->first->reading.ended_ns <= now_ns) {
		struct maps_check *check = maps_checker->first;

		maps_checker->first = check->next;
		if (check->process) {
			apply(maps_checker->resolver, check);
			let_go(maps_checker, check);
		}
		free_check(check);
	}
}

void maps_checker_drop(struct maps_checker *maps_checker, struct process *process)
{
	for (struct maps_check *check = maps_checker->first; process->check; check = check->next)
		if (check->process == process)
			let_go(maps_checker, check);
	process->checked_ns = 0;
}

void maps_checker_explain(const struct maps_checker *maps_checker)
{
	struct trace *trace = maps_checker->resolver->trace;

	if (maps_checker->nameless >= FEWEST_TO_EXPLAIN &&
	    !(trace->info.flags & TRACE_EXACT_MAPPINGS) && !trace_lacks(trace, GAP_LOST_MAPPINGS))
		remark(&trace->remarks, REMARK_NOTE,
		       "the memory of %s faults has no name: it changed unseen, as by mremap\n"
		       "pgflt follows such changes as root, without --light",
		       show_count(maps_checker->nameless).text);
}

void maps_checker_keep(const struct maps_checker *maps_checker, struct trace *trace)
{
	for (const struct maps_check *check = maps_checker->first; check; check = check->next) {
		if (!check->process)
			continue;
		trace_keep(trace, ID_MAPPING, check->agreed);
		VECTOR_EACH(doubt, &check->doubts)
			trace_keep_fault(trace, &doubt->fault);
	}
}
