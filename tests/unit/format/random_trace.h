/* Seeded faults, notices and definitions, with every member over its whole range. */
#pragma once

#include "format/recording/records.h"
#include "trace/trace.h"
#include "unit.h"

struct random_trace {
	struct trace *trace;
	uint64_t seed;
};

static inline uint32_t pick(struct random_trace *random_trace, uint32_t limit)
{
	return (uint32_t)random_below(&random_trace->seed, limit);
}

/* Of any length in bits, with both extremes common. */
static inline uint64_t any_number(struct random_trace *random_trace)
{
	uint32_t bits = pick(random_trace, 70);

	if (bits >= 64)
		return bits & 1 ? UINT64_MAX : 0;
	return random_below(&random_trace->seed, UINT64_MAX) >> bits;
}

static inline string_id any_string(struct random_trace *random_trace)
{
	char text[6] = "";

	for (uint32_t i = pick(random_trace, sizeof(text)); i--;)
		text[i] = (char)(1 + pick(random_trace, 255));
	return catalog_add_string(&random_trace->trace->catalog, text);
}

/* An id in the table, or 0. */
static inline uint32_t any_of(struct random_trace *random_trace, const struct table *table)
{
	return pick(random_trace, table->count);
}

static inline void invent_site(struct random_trace *random_trace)
{
	struct catalog *catalog = &random_trace->trace->catalog;
	site_id next = catalog->sites.count;
	struct site site = { any_number(random_trace), any_of(random_trace, &catalog->objects),
			     pick(random_trace, 2) };
	struct code_name name = { any_number(random_trace), any_number(random_trace),
				  any_string(random_trace), any_string(random_trace) };
	struct source_line lines[] = {
		{ any_string(random_trace), any_string(random_trace), any_string(random_trace) },
		{ any_string(random_trace), any_string(random_trace), any_string(random_trace) }
	};

	if (catalog_add_site(catalog, &site) != next)
		return;
	names_add_code(random_trace->trace->names, next, &name);
	names_add_source(random_trace->trace->names, next,
			 (struct source_lines){ lines, 1 + pick(random_trace, 2) });
}

static inline void invent_definitions(struct random_trace *random_trace)
{
	struct catalog *catalog = &random_trace->trace->catalog;
	struct task task = { (int32_t)pick(random_trace, 99) - 1,
			     INT32_MAX - (int32_t)pick(random_trace, 9), any_string(random_trace),
			     any_string(random_trace), pick(random_trace, 9) };
	struct object object = { { any_number(random_trace), any_number(random_trace),
				   pick(random_trace, 999), pick(random_trace, 999),
				   pick(random_trace, MAX_BUILD_ID + 1) },
				 any_number(random_trace),
				 any_string(random_trace),
				 OBJECT_FILE,
				 (int32_t)pick(random_trace, 9) - 1,
				 pick(random_trace, 2) };

	for (uint32_t i = 0; i < object.identity.build_id_size; i++)
		object.identity.build_id[i] = (uint8_t)pick(random_trace, 256);
	catalog_add_task(catalog, &task);

	uint64_t ends[] = { any_number(random_trace), any_number(random_trace) };
	struct mapping mapping = { MIN(ends[0], ends[1]),
				   MAX(ends[0], ends[1]),
				   any_number(random_trace),
				   any_number(random_trace),
				   catalog_add_object(catalog, &object),
				   any_string(random_trace),
				   pick(random_trace, REGION_TYPES),
				   pick(random_trace, 64) };

	catalog_add_mapping(catalog, &mapping);
	invent_site(random_trace);
	catalog_add_frame(catalog, &(struct frame){ any_number(random_trace),
						    any_of(random_trace, &catalog->sites),
						    any_of(random_trace, &catalog->frames) });
}

/* Most faults resemble the one before, as real ones do. */
static inline void invent_fault(struct random_trace *random_trace, struct fault *fault)
{
	struct catalog *catalog = &random_trace->trace->catalog;

	if (!pick(random_trace, 4))
		*fault = (struct fault){ .ip = any_number(random_trace),
					 .weight = (uint32_t)any_number(random_trace),
					 .task = any_of(random_trace, &catalog->tasks),
					 .site = any_of(random_trace, &catalog->sites),
					 .mapping = any_of(random_trace, &catalog->mappings),
					 .stack = any_of(random_trace, &catalog->frames),
					 .short_stack = any_of(random_trace, &catalog->frames),
					 .allocation = any_of(random_trace, &catalog->frames),
					 .allocation_size = any_number(random_trace),
					 .cpu = (int32_t)pick(random_trace, 300) - 1,
					 .evidence = evidence_upgrade(
						 (uint16_t)any_number(random_trace)),
					 .type = (uint8_t)pick(random_trace, FAULT_TYPES),
					 .mode = (uint8_t)pick(random_trace, MODES),
					 .observed_access = (uint8_t)pick(random_trace, ACCESSES),
					 .page_shift = (uint8_t)pick(random_trace, 64),
					 .watched = (uint8_t)pick(random_trace, 256),
					 .work = (uint8_t)pick(random_trace, WORKS),
					 .waited_in = any_string(random_trace),
					 .holder = any_string(random_trace),
					 .holder_call = any_string(random_trace) };
	fault->delays =
		pick(random_trace, 3)
			? (struct delays){ 0 }
			: (struct delays){ any_number(random_trace), any_number(random_trace),
					   any_number(random_trace), any_number(random_trace),
					   any_number(random_trace) };
	fault->time_ns = any_number(random_trace);
	fault->duration_ns = any_number(random_trace);
	fault->blocked_ns = any_number(random_trace);
	fault->address = any_number(random_trace);
}

static inline struct notice invent_notice(struct random_trace *random_trace)
{
	struct catalog *catalog = &random_trace->trace->catalog;
	struct notice notice = { .type = (enum notice_type)pick(random_trace, NOTICE_TYPES),
				 .cpu = (int32_t)pick(random_trace, 9) - 1,
				 .time_ns = any_number(random_trace),
				 .task = any_of(random_trace, &catalog->tasks) };

	if (notice.type == NOTICE_LOSS) {
		notice.loss = (struct loss){ any_number(random_trace), any_number(random_trace),
					     any_number(random_trace) };
	} else if (notice.type == NOTICE_SYSCALL) {
		notice.syscall = (struct syscall){ .duration_ns = any_number(random_trace),
						   .result = (int64_t)any_number(random_trace),
						   .name = any_string(random_trace),
						   .parameters = any_string(random_trace) };
		for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			notice.syscall.arguments[i] = any_number(random_trace);
	} else if (notice.type == NOTICE_MAP) {
		notice.mapping = any_of(random_trace, &catalog->mappings);
	} else if (notice.type == NOTICE_RELEASE) {
		notice.release =
			(struct release){ any_number(random_trace), any_number(random_trace),
					  any_of(random_trace, &catalog->sites),
					  any_of(random_trace, &catalog->frames),
					  pick(random_trace, RELEASE_CAUSES) };
	} else if (notice.type == NOTICE_FORK) {
		notice.parent = any_of(random_trace, &catalog->tasks);
	} else if (notice.type == NOTICE_EXIT) {
		notice.image_ends = pick(random_trace, 2);
	}
	return notice;
}
