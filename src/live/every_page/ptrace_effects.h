/* What being under ptrace would change for a program, and how to spare it that. */
#pragma once

#include "live/every_page/remote_call.h"

/* The kernel's ptrace_syscall_info, which older headers lack. */
struct call_info {
	uint8_t place;
	uint32_t arch;
	uint64_t instruction_pointer;
	uint64_t stack_pointer;
	union {
		uint64_t number;
		int64_t result;
	};
	uint64_t arguments[REMOTE_ARGUMENTS];
};

/* The call starts or prepares for the program's own ptracer. A thread can have only one. */
bool call_needs_ptrace(const struct call_info *entry);
/* The call runs a program that ptrace would rob of its privileges, or one that can't be told. */
bool call_may_gain_privileges(int32_t tid, const struct call_info *entry);

/*
 * Under ptrace even an ignored signal wakes a thread, and a few calls then fail with EINTR. They
 * are made again, unless a handler runs. Each thread has one of these, all zeros at first.
 */
struct wait_keeper {
	uint64_t began_ns;
	bool will_restart;
	bool is_shortened;
};

void wait_keeper_enter(struct wait_keeper *keeper, int32_t tid, const struct call_info *entry);
void wait_keeper_exit(struct wait_keeper *keeper, int32_t tid, const struct call_info *entry,
		      long result);
