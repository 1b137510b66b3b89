/*
 * The memory that every traced process shares with pgflt. Each record has a slot of its own, and
 * times give the order, so a process that dies while it writes holds nobody up. Any of those
 * processes can write all of it, so no reader takes an address or a path from it.
 */
#pragma once

#include "trace/allocation_event.h"

enum {
	/* The process that keeps the two files in reach has them open under these numbers. */
	LIBRARY_FD = 3,
	CHANNEL_FD = 4,
	STACK_COPY_BYTES = 4096,
	MAX_REGISTERS = 5,
	CALL_SLOTS = 512,
	PLAIN_SLOTS = 4096,
	NAMESPACE_BYTES = 24,
};

/* The registers that unwinding starts from, in perf's numbering. */
#if defined(__x86_64__)
#define CALL_REGISTERS (1U << 6 | 1U << 7 | 1U << 8)
#elif defined(__aarch64__)
#define CALL_REGISTERS (UINT64_C(15) << 29)
#else
#define CALL_REGISTERS (1U << 7 | 1U << 11 | 7U << 13)
#endif

enum slot_state { SLOT_FREE, SLOT_WRITING, SLOT_FULL };

struct record {
	uint64_t time_ns;
	int32_t pid;
	int32_t tid;
	struct allocation_step step;
};

struct call_record {
	struct record record;
	uint64_t registers[MAX_REGISTERS];
	uint64_t stack_size;
	uint8_t stack[STACK_COPY_BYTES];
};

/* A process in other namespaces has other thread ids, or another clock. */
struct namespaces {
	char pid[NAMESPACE_BYTES];
	char time[NAMESPACE_BYTES];
};

struct channel {
	uint32_t is_closed;
	uint32_t bell; /* A futex: writers raise it to be read sooner. */
	uint32_t readings; /* A futex: pgflt raises it when it has freed slots. */
	uint32_t starting; /* Programs that were promised the library, and have yet to load it. */
	uint64_t last_start_ns;
	uint64_t lost_since_ns; /* Or 0. */
	struct namespaces namespaces;
	/* Where to look for a free slot. Each reading resets them, so few pages are touched. */
	uint32_t next_call;
	uint32_t next_plain;
	uint8_t call_states[CALL_SLOTS]; /* enum slot_state */
	uint8_t plain_states[PLAIN_SLOTS];
	struct record plain[PLAIN_SLOTS];
	struct call_record calls[CALL_SLOTS];
};

#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
/* Gives the value before. */
#define SHARED_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_SEQ_CST)
/* Whether it had the old value, and so was replaced. */
#define SHARED_REPLACE(place, old, value) __sync_bool_compare_and_swap(&(place), old, value)
