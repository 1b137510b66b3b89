/* Seeded faults, notices and definitions, with every member over its whole range. */
#pragma once

#include "trace/trace.h"
#include "unit.h"

struct inventor {
	struct trace *trace;
	uint64_t seed;
};

static inline uint32_t pick(struct inventor *inventor, uint32_t limit)
{
	return (uint32_t)random_below(&inventor->seed, limit);
}

/* Of any length in bits, with both extremes common. */
static inline uint64_t any_number(struct inventor *inventor)
{
	uint32_t bits = pick(inventor, 70);

	if (bits >= 64)
		return bits & 1 ? UINT64_MAX : 0;
	return random_below(&inventor->seed, UINT64_MAX) >> bits;
}

static inline string_id any_string(struct inventor *inventor)
{
	char text[6] = "";

	for (uint32_t i = pick(inventor, sizeof(text)); i--;)
		text[i] = (char)(1 + pick(inventor, 255));
	return catalog_add_string(&inventor->trace->catalog, text);
}

/* An id in the table, or 0. */
static inline uint32_t any_of(struct inventor *inventor, const struct table *table)
{
	return pick(inventor, table->count);
}

static inline void invent_site(struct inventor *inventor)
{
	struct catalog *catalog = &inventor->trace->catalog;
	site_id next = catalog->sites.count;
	struct site site = { any_number(inventor), any_of(inventor, &catalog->objects),
			     pick(inventor, 2) };
	struct code_name name = { any_number(inventor), any_number(inventor), any_string(inventor),
				  any_string(inventor) };
	struct source_line lines[] = { { any_string(inventor), any_string(inventor) },
				       { any_string(inventor), any_string(inventor) } };

	if (catalog_add_site(catalog, &site) != next)
		return;
	names_learn_code(inventor->trace->names, next, &name);
	names_learn_source(inventor->trace->names, next,
			   (struct source_lines){ lines, 1 + pick(inventor, 2) });
}

static inline void invent_definitions(struct inventor *inventor)
{
	struct catalog *catalog = &inventor->trace->catalog;
	struct task task = { (int32_t)pick(inventor, 99) - 1,
			     INT32_MAX - (int32_t)pick(inventor, 9), any_string(inventor),
			     any_string(inventor), pick(inventor, 9) };
	struct object object = { { any_number(inventor), any_number(inventor), pick(inventor, 999),
				   pick(inventor, 999), pick(inventor, MAX_BUILD_ID + 1) },
				 any_string(inventor),
				 OBJECT_FILE,
				 (int32_t)pick(inventor, 9) - 1,
				 pick(inventor, 2) };

	for (uint32_t i = 0; i < object.identity.build_id_size; i++)
		object.identity.build_id[i] = (uint8_t)pick(inventor, 256);
	catalog_add_task(catalog, &task);

	uint64_t ends[] = { any_number(inventor), any_number(inventor) };
	struct mapping mapping = { MIN(ends[0], ends[1]),
				   MAX(ends[0], ends[1]),
				   any_number(inventor),
				   any_number(inventor),
				   catalog_add_object(catalog, &object),
				   any_string(inventor),
				   pick(inventor, REGION_TYPES),
				   pick(inventor, 64) };

	catalog_add_mapping(catalog, &mapping);
	invent_site(inventor);
	catalog_add_frame(catalog,
			  &(struct frame){ any_number(inventor), any_of(inventor, &catalog->sites),
					   any_of(inventor, &catalog->frames) });
}

/* Most faults resemble the one before, as real ones do. */
static inline void invent_fault(struct inventor *inventor, struct fault *fault)
{
	struct catalog *catalog = &inventor->trace->catalog;

	if (!pick(inventor, 4))
		*fault = (struct fault){ .ip = any_number(inventor),
					 .weight = (uint32_t)any_number(inventor),
					 .task = any_of(inventor, &catalog->tasks),
					 .site = any_of(inventor, &catalog->sites),
					 .mapping = any_of(inventor, &catalog->mappings),
					 .stack = any_of(inventor, &catalog->frames),
					 .cpu = (int32_t)pick(inventor, 300) - 1,
					 .evidence = (uint16_t)any_number(inventor),
					 .type = (uint8_t)pick(inventor, FAULT_TYPES),
					 .mode = (uint8_t)pick(inventor, MODES),
					 .access = (uint8_t)pick(inventor, ACCESSES),
					 .page_shift = (uint8_t)pick(inventor, 64) };
	fault->time_ns = any_number(inventor);
	fault->duration_ns = any_number(inventor);
	fault->blocked_ns = any_number(inventor);
	fault->address = any_number(inventor);
}

static inline struct notice invent_notice(struct inventor *inventor)
{
	struct catalog *catalog = &inventor->trace->catalog;
	struct notice notice = { .type = (enum notice_type)pick(inventor, NOTICE_TYPES),
				 .cpu = (int32_t)pick(inventor, 9) - 1,
				 .time_ns = any_number(inventor),
				 .task = any_of(inventor, &catalog->tasks) };

	if (notice.type == NOTICE_LOSS) {
		notice.loss = (struct loss){ any_number(inventor), any_number(inventor),
					     any_number(inventor) };
	} else if (notice.type == NOTICE_SYSCALL) {
		notice.syscall = (struct syscall){ .duration_ns = any_number(inventor),
						   .result = (int64_t)any_number(inventor),
						   .name = any_string(inventor),
						   .parameters = any_string(inventor) };
		for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			notice.syscall.arguments[i] = any_number(inventor);
	} else if (notice.type == NOTICE_MAP) {
		notice.mapping = any_of(inventor, &catalog->mappings);
	} else if (notice.type == NOTICE_RELEASE) {
		notice.release = (struct release){ any_number(inventor), any_number(inventor),
						   any_of(inventor, &catalog->sites),
						   any_of(inventor, &catalog->frames),
						   pick(inventor, RELEASE_CAUSES) };
	} else if (notice.type == NOTICE_FORK) {
		notice.parent = any_of(inventor, &catalog->tasks);
	} else if (notice.type == NOTICE_EXIT) {
		notice.image_ends = pick(inventor, 2);
	}
	return notice;
}
