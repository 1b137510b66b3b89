/* Something kept for each running process, and freed when the notices say that the process ends. */
#pragma once

#include "trace/notice.h"

enum { LATELY_ENDED = 128 };

/* Set the first three, and leave the rest at zero. */
struct process_table {
	size_t state_size;
	void (*release)(void *state); /* Frees what a state points to. May be NULL. */
	bool outlives_exec; /* Otherwise a state ends with its address space. */
	struct map states; /* By image, or by pid if they outlive an exec. */
	struct map keys; /* By pid: the key of its latest state, plus one. */
	/* A process can fault after its end was announced, which gives it a state again. */
	struct ended_state {
		uint32_t key;
		int32_t pid; /* 0 in a free slot. */
	} ended[LATELY_ENDED];
	size_t endings;
};

/* The state of the task's process, zeroed when it is new. It never moves. */
void *process_table_get(struct process_table *table, const struct task *task);
/* NULL if it has none. */
void *process_table_find(const struct process_table *table, const struct task *task);
/* Whether the notice ended a state. */
bool process_table_notice(struct process_table *table, const struct catalog *catalog,
			  const struct notice *notice);
void process_table_free(struct process_table *table);

/* Whether the notice is of a new process, and not of a new thread. */
static inline bool notice_forks_process(const struct catalog *catalog, const struct notice *notice)
{
	return notice->type == NOTICE_FORK && catalog_task(catalog, notice->parent)->image !=
						      catalog_task(catalog, notice->task)->image;
}
