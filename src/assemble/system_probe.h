/* Questions that only a live system can answer. A process may be gone by the time it is asked. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "trace/event.h"

struct assembler;

/* A process's mappings in order of address, as they were between two times. */
struct maps_reading {
	VECTOR(struct map_event) maps;
	struct buffer paths;
	uint64_t began_ns;
	uint64_t ended_ns;
};

struct system_probe {
	/* Pushes a process's thread names and mappings as they are now. */
	struct error *(*describe)(struct system_probe *probe, int32_t pid,
				  struct assembler *assembler);
	string_id (*cgroup_path)(struct system_probe *probe, uint64_t cgroup_id, int32_t pid,
				 int32_t tid);
	/* These two give 0 for "unknown". The anchor is in the top page of the thread's stack. */
	uint64_t (*heap_start)(struct system_probe *probe, int32_t pid);
	uint64_t (*stack_anchor)(struct system_probe *probe, int32_t tid);
	/* Whether the file is on tmpfs or hugetlbfs. */
	bool (*is_in_memory)(struct system_probe *probe, int32_t pid,
			     const struct file_identity *file);
	/* May decline, to bound its cost. It sets the times either way. */
	bool (*read_maps)(struct system_probe *probe, int32_t pid, int32_t tid,
			  struct maps_reading *reading);
};
