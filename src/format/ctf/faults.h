/* The events that pgflt understands, and what a fault event says by itself. */
#pragma once

#include "format/ctf/reader.h"
#include "trace/architecture.h"
#include "trace/event.h"

enum ctf_role {
	ROLE_NONE,
	ROLE_FAULT, /* Plus its enum fault_mode. */
	ROLE_HANDLER_ENTRY = ROLE_FAULT + MODES,
	ROLE_HANDLER_EXIT,
	ROLE_SWITCH,
	ROLE_FORK,
	ROLE_EXEC,
	ROLE_EXIT,
	ROLE_DUMPED_THREAD,
	ROLE_SYSCALL_ENTRY,
	ROLE_SYSCALL_EXIT,
};

int ctf_role_of(struct ctf_class *class);

static inline bool ctf_role_is_fault(int role)
{
	return role >= ROLE_FAULT && role < ROLE_FAULT + MODES;
}

/* Fills an EVENT_FAULT, but for its thread. False for any other event. */
bool ctf_fault_of(const struct ctf_event *read, enum architecture architecture,
		  struct event *event);
