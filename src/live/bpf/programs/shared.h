/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The memory that the BPF programs share with pgflt. */
#pragma once

#include "trace/causes.h"
#include "trace/fault_counts.h"

enum {
	CACHE_LINE = 64,
	OPEN_BUCKETS = 1024,
	BUCKET_SLOTS = 8,
	KERNEL_FRAMES = 127,
	USER_FRAMES = 1024,
	CELL_BYTES = 64,
	WORDS_PER_CELL = CELL_BYTES / sizeof(uint64_t),
	TOP_CELLS = 32, /* Of the user stack, where DWARF doesn't ask for more. */
	PERF_REGISTERS = 33,
	DELAY_FRAMES = 32,
	/* pgflt may have seen a fault this old in its slot, and then waits for its end. */
	NOTICEABLE_NS = 500000,
};

/* Fixed before loading, so the verifier removes the code that isn't needed. */
struct program_settings {
	uint64_t min_duration_ns;
	uint64_t register_mask; /* Those to give with a stack, by perf's numbers. */
	uint32_t stack_cells; /* How much of the user stack to copy whole; 0 for its top. */
	uint32_t pid_namespace; /* The inode of pgflt's, or 0 for the machine's own. */
	uint32_t own_pid;
	uint32_t period;
	uint32_t stride; /* The entry's event runs its program at one fault in this many. */
	uint32_t ring_cells; /* A power of two. */
	uint32_t max_stack; /* 0 for no chains. */
	uint8_t only_type; /* enum record_type, or 0 for all. */
	uint8_t lists_all; /* Those that don't pass the filter go to the ring too, with no stack. */
	uint8_t page_shift; /* Of a base page; 0 to leave the page table alone. */
	uint8_t paired;
	uint8_t by_process;
	uint8_t with_causes;
};

/* The same numbers as enum fault_type. */
enum record_type { RECORD_ENTRY, RECORD_MINOR, RECORD_MAJOR, RECORD_UNFINISHED };

enum record_flags {
	RECORD_KERNEL_MODE = 1 << 0,
	RECORD_ENTRY_GIVEN = 1 << 1, /* The entry was delivered on its own. */
	RECORD_CLOSING = 1 << 2, /* In a slot: the completion is being dealt with. */
	RECORD_HAS_SAMPLE = 1 << 3,
	RECORD_WAS_SIGNALLED = 1 << 4, /* The thread's last signal was for this address. */
	RECORD_UNTIMED = 1 << 5, /* The completion may be that of a later entry. */
	/* What the page table held. No frame's address leaves the kernel. */
	RECORD_WAS_ABSENT = 1 << 6, /* Neither is set if it wasn't read. */
	RECORD_WAS_PRESENT = 1 << 7,
	RECORD_WAS_HIDDEN = 1 << 8,
	RECORD_HAD_NO_FRAME = 1 << 9,
	RECORD_HAS_NO_FRAME = 1 << 10,
	RECORD_FRAME_KEPT = 1 << 11,
	RECORD_READING = 1 << 12, /* It asked a disk to read. */
	RECORD_OVER_HIGH = 1 << 13, /* Its cgroup is over memory.high, so it may be throttled. */
};

/* A page's physical address, with these in its low bits. */
enum page_state {
	PAGE_SHIFT_BITS = (1 << 6) - 1, /* 0 where no page is mapped. */
	PAGE_KNOWN = 1 << 6,
	PAGE_SPECIAL = 1 << 7, /* It has no frame of its own, as with the zero page. */
	PAGE_HIDDEN = 1 << 8, /* The kernel has it mapped, but the processor finds it absent. */
	PAGE_STATE_BITS = (1 << 12) - 1,
};

/* No interface gives these, so pgflt finds them by trial. */
struct page_table_layout {
	uint64_t direct_map; /* Where the kernel has physical address 0. */
	uint64_t physical_end; /* Keeps a wrong guess from reading a device's memory. */
	uint64_t hidden_bit;
	uint64_t levels; /* 0 if the layout isn't known. */
};

/* pgflt sets the first two, and takes a fault. */
struct page_survey {
	struct page_table_layout layout;
	uint64_t address;
	uint64_t top_table;
	uint64_t page; /* enum page_state */
	uint64_t first_word; /* Of that page, as read through the direct map. */
	uint64_t runs;
};

/*
 * A fault, in a slot while it is open and then in a ring. The cells after it there hold `depth`
 * addresses, and then, with RECORD_HAS_SAMPLE, a struct user_sample and the stack that it copied.
 */
struct fault_record {
	uint64_t begin_ns; /* 0 in a free slot, and where the entry wasn't seen. */
	union {
		uint64_t end_ns;
		uint64_t page_before; /* enum page_state, until the fault is closed. */
	};
	uint64_t address;
	uint64_t cgroup_id;
	union {
		struct {
			uint64_t ip;
			uint64_t stack_pointer;
		};
		uint64_t command[2]; /* For counts. */
	};
	uint32_t pid; /* Both are 0 outside pgflt's pid namespace. */
	uint32_t tid;
	uint16_t cpu;
	uint16_t depth;
	uint16_t flags;
	uint8_t kernel_depth;
	uint8_t type : 2;
	uint8_t page_shift : 6; /* Of the page that it mapped, or 0. */
};

/* After a fault in kernel mode, that would be for the whole system call. */
static inline bool fault_record_may_be_throttled(const struct fault_record *fault)
{
	return (fault->flags & (RECORD_OVER_HIGH | RECORD_KERNEL_MODE)) == RECORD_OVER_HIGH;
}

/* In a ring it ends with the cell that holds its last register. */
struct user_sample {
	uint32_t stack_cells;
	uint16_t skipped_bytes; /* The copy begins this far below the stack pointer. */
	uint16_t is_32_bit;
	/* Of the stack's top, the ring has only the cells that differ from the last ones. */
	uint32_t changed_cells;
	uint32_t first_cell; /* Its address in cells, modulo TOP_CELLS. */
	uint64_t registers[PERF_REGISTERS]; /* One for each bit of the mask. */
	uint64_t padding[5];
};

static inline uint64_t cells_for_words(uint64_t words)
{
	return (words + WORDS_PER_CELL - 1) / WORDS_PER_CELL;
}

static inline uint64_t user_sample_cells(uint64_t registers)
{
	return cells_for_words(2 + registers);
}

enum delay_type {
	DELAY_SLEEP,
	DELAY_PREEMPTION,
	DELAY_WAKE,
	DELAY_RESUMPTION,
	DELAY_WORK,
	DELAY_END
};

/* What befell a thread in a fault, or just after. It goes through perf's rings, cut to its size. */
struct delay_record {
	uint32_t thread; /* The machine's own number. */
	uint32_t tid;
	uint8_t type; /* enum delay_type */
	uint8_t work; /* enum work */
	uint8_t depth;
	bool cpu_was_idle;
	uint32_t holder; /* The thread that wakes it, if that owned the lock; or 0. */
	uint64_t fault_began_ns; /* 0 on the way back. */
	union {
		uint64_t ips[DELAY_FRAMES];
		struct {
			char holder_comm[16];
			int32_t holder_call; /* Or -1. */
			bool holder_is_32_bit;
		};
		struct fault_record fault; /* DELAY_END, which only counts have. */
	};
};

/* What the search for causes keeps beside a slot. */
struct watch {
	uint64_t read_bytes; /* The thread's, as the fault began. */
	uint64_t owner_at; /* Where the last lock that it queued for has its owner, or 0. */
	uint64_t owner; /* That task, as the thread went to sleep. */
	uint64_t run_delay; /* The kernel's sum of its waits for a CPU, by then. */
	bool is_mutex;
	bool has_delays;
	bool is_off_cpu;
	bool is_over; /* The slot outlives the fault, as the thread may be throttled. */
};

/*
 * Open faults, by thread. Task storage would vanish with a thread that dies in a fault, so this
 * table is mapped into pgflt, which scans it for long faults and frees dead threads' slots.
 */
struct open_bucket {
	uint32_t owners[BUCKET_SLOTS]; /* The machine's own thread ids, or 0. */
	uint8_t padding[CACHE_LINE - BUCKET_SLOTS * sizeof(uint32_t)];
	struct fault_record slots[BUCKET_SLOTS];
	struct watch watches[BUCKET_SLOTS];
};

struct sighting_mark {
	uint64_t event;
	uint64_t address;
	uint32_t thread;
	uint32_t switches;
};

struct counts_key {
	uint64_t cgroup_id;
	uint64_t command[2];
	uint32_t pid; /* 0 unless by_process. */
	uint32_t cpu; /* So that adding needs no atomic operation. */
};

struct counts_value {
	struct fault_counts counts;
	uint64_t pid; /* One of those counted, which may show where the cgroup is. */
};

/* Faults come in runs from one process, and only the end of a run pays for a table. */
struct running_counts {
	struct counts_key key;
	struct counts_value value;
};

/* Programs never nest on a CPU, so each member has one writer. Counts only grow. */
struct cpu_share {
	uint64_t tail; /* pgflt writes these four. */
	uint8_t active;
	uint8_t may_echo;
	uint8_t turn; /* Which of `running` is in use. The other is pgflt's to empty. */
	uint64_t head; /* In cells. */
	uint64_t completions; /* Each run of a completion's program, whether active or not. */
	int64_t skipped; /* Faults, less a period for each that was kept. */
	int64_t due; /* The next is kept when `skipped` passes this. */
	uint64_t cgroup_id; /* That of the last thread, while it has these cgroups. */
	uint64_t cgroups;
	uint64_t thread;
	struct running_counts running[2];
	uint64_t counted[RECORD_UNFINISHED]; /* With a period: every completion that wasn't lost. */
	uint64_t lost; /* Faults that found the ring full. */
	uint64_t without_callers; /* Those that found it too full for their stack's top. */
	struct fault_counts unlisted; /* Faults that were filtered out, or found the table full. */
	struct sighting_mark last[RECORD_UNFINISHED]; /* The latest of each program. */
} __attribute__((aligned(CACHE_LINE)));
