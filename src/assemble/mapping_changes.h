/* Applies mmap, mremap, brk and their like to a process's address space. */
#pragma once

#include "assemble/resolver.h"

/* The kernel's announcement, which covers whatever the new memory merged with. */
struct mapping change_map(struct resolver *resolver, struct thread *thread,
			  const struct map_event *event, uint64_t time_ns);
/* Part of a mapping that was read from the system, where the input had fallen behind. */
void change_correct(struct resolver *resolver, struct process *process,
		    const struct map_event *event, struct range part, bool was_moved);
/* `call` says what was there before the call: another thread may have reused the range since. */
void change_remap(struct process *process, const struct remap_event *event,
		  const struct open_release *call, uint64_t time_ns);
/* Notes where the heap now ends, and gives what it held beyond that. */
struct range change_break(struct process *process, uint64_t end);
/* Where the System V segment that is attached at `start` ends. */
uint64_t change_segment_end(struct process *process, uint64_t start);
