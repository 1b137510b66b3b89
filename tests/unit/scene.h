/* A made-up process, whose faults and notices a test hands to a sink one by one. */
#pragma once

#include "unit.h"

enum { PAGE = 4096, SCENE_PID = 100 };

#define SCENE_START UINT64_C(0x10000000)
#define READ_WRITE (MAPPING_READ | MAPPING_WRITE)

struct scene {
	struct trace *trace;
	struct sink *sink;
	task_id task;
	uint32_t images;
	uint64_t now_ns;
};

static inline task_id scene_new_image(struct scene *scene, int32_t pid)
{
	struct catalog *catalog = &scene->trace->catalog;
	struct task task = { pid, pid, catalog_add_string(catalog, "server"),
			     .image = ++scene->images };

	return catalog_add_task(catalog, &task);
}

/* The caller sets `sink`, and the scene destroys it. */
static inline struct scene scene_open(uint32_t flags, uint32_t gaps)
{
	struct scene scene = { named_trace(&(struct needs){ NEED_KINDS | NEED_REFAULTS }),
			       .now_ns = NS_PER_S };

	scene.trace->info.flags = flags;
	scene.trace->info.page_size = PAGE;
	scene.trace->info.start_ns = scene.now_ns;
	gaps_add(&scene.trace->gaps, gaps);
	scene.task = scene_new_image(&scene, SCENE_PID);
	return scene;
}

static inline void scene_close(struct scene *scene)
{
	sink_destroy(scene->sink);
	named_trace_destroy(scene->trace);
}

/* A gibibyte from SCENE_START. A file's is /data/table. */
static inline mapping_id scene_mapping(struct scene *scene, enum region_type type, uint32_t flags)
{
	struct catalog *catalog = &scene->trace->catalog;
	struct mapping mapping = { SCENE_START, SCENE_START + 1024 * MIB, .type = type,
				   .flags = flags };

	mapping.region = catalog_add_string(catalog, type == REGION_FILE   ? "table"
						     : type == REGION_HEAP ? "[heap]"
									   : "[anon]");
	if (type == REGION_FILE)
		mapping.object = catalog_add_object(
			catalog,
			&(struct object){ .path = catalog_add_string(catalog, "/data/table") });
	return catalog_add_mapping(catalog, &mapping);
}

static inline site_id scene_site(struct scene *scene, const char *object, const char *function)
{
	struct catalog *catalog = &scene->trace->catalog;
	struct code_name name = { .function = catalog_add_string(catalog, function),
				  .object = catalog_add_string(catalog, object) };
	struct site site = { name.function,
			     catalog_add_object(catalog, &(struct object){ .path = name.object }) };
	site_id id = catalog_add_site(catalog, &site);

	names_add_code(scene->trace->names, id, &name);
	return id;
}

/* A minor fault of 1 us, in user mode, that didn't sleep. */
static inline struct fault scene_fault(struct scene *scene, mapping_id mapping, uint64_t page,
				       uint16_t evidence)
{
	scene->trace->info.end_ns = (scene->now_ns += 2 * NS_PER_US) + NS_PER_US;
	return (struct fault){ .time_ns = scene->now_ns,
			       .duration_ns = NS_PER_US,
			       .ip = 0x400000,
			       .address = SCENE_START + page * PAGE + 64,
			       .weight = 1,
			       .task = scene->task,
			       .mapping = mapping,
			       .evidence = evidence,
			       .type = FAULT_MINOR,
			       .mode = MODE_USER,
			       .page_shift = 12 };
}

/* Gives the fault as the sink left it. */
static inline struct fault scene_deliver(struct scene *scene, struct fault fault)
{
	assert_succeeds(sink_faults(scene->sink, &fault, 1));
	return fault;
}

static inline void scene_notice(struct scene *scene, struct notice notice)
{
	notice.time_ns = scene->now_ns;
	notice.task = scene->task;
	assert_succeeds(sink_notice(scene->sink, &notice));
}

static inline void scene_exec(struct scene *scene)
{
	scene->task = scene_new_image(scene, SCENE_PID);
	scene_notice(scene, (struct notice){ NOTICE_EXEC });
}

/* What follows happens in the child. */
static inline void scene_fork(struct scene *scene)
{
	task_id parent = scene->task;

	scene->task = scene_new_image(scene, SCENE_PID + 1);
	scene_notice(scene, (struct notice){ NOTICE_FORK, .parent = parent });
}

static inline void scene_release(struct scene *scene, enum release_cause cause, uint64_t pages,
				 stack_id stack)
{
	scene_notice(scene, (struct notice){ NOTICE_RELEASE,
					     .release = { SCENE_START, SCENE_START + pages * PAGE,
							  .stack = stack, .cause = cause } });
}
