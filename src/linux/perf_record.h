/* Decodes the records of a perf ring. A perf.data file holds the same ones. */
#pragma once

#include "base/reader.h"
#include "trace/event.h"

#include <linux/perf_event.h>

enum { PERF_HEADER_SIZE = 8, MAX_STACK_DEPTH = 1024 };

/* Values newer than the oldest kernel headers that build pgflt. */
#define SAMPLE_CGROUP (UINT64_C(1) << 21)
#define SAMPLE_DATA_PAGE_SIZE (UINT64_C(1) << 22)
#define SAMPLE_CODE_PAGE_SIZE (UINT64_C(1) << 23)
#define SAMPLE_WEIGHT_STRUCT (UINT64_C(1) << 24)
#define READ_FORMAT_LOST (UINT64_C(1) << 4)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* The parts of an event's attributes that shape its records. */
struct perf_layout {
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t user_registers; /* Masks, as in the attributes. */
	uint64_t interrupt_registers;
	bool sample_id_all;
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct reader body;
};

/* What wasn't sampled is zero, or NO_PID and NO_CPU. */
struct perf_sample {
	uint64_t id;
	uint64_t ip;
	uint64_t time_ns;
	uint64_t next_ns; /* Not decoded: see event_spec.wants_next. */
	uint64_t address;
	uint64_t period;
	uint64_t physical;
	uint64_t cgroup_id;
	uint64_t page_size;
	uint64_t code_page_size;
	uint64_t weight; /* A cost that the event defines, not a count. */
	uint64_t data_source;
	uint64_t register_abi; /* PERF_SAMPLE_REGS_ABI_* */
	uint64_t interrupt_abi;
	int32_t pid;
	int32_t tid;
	int32_t cpu;
	struct reader callchain;
	struct reader raw;
	struct reader registers; /* One word for each bit of user_registers. */
	struct reader user_stack;
	struct reader interrupt_registers;
};

struct perf_layout perf_layout_of(const struct perf_event_attr *attr);

/* Takes one record from `records`. False at the end; `records` has failed if that was untidy. */
static inline bool perf_record_next(struct reader *records, struct perf_record *record)
{
	if (!records->left)
		return false;
	record->type = reader_u32(records);
	record->misc = reader_u16(records);

	uint16_t size = reader_u16(records);

	record->body = reader_slice(records, size < PERF_HEADER_SIZE ? UINT64_MAX : size - 8U);
	return !records->failed;
}

/* These give false for a record that is too short for its layout. */
bool perf_decode_sample(const struct perf_layout *layout, const struct perf_record *record,
			struct perf_sample *sample);
/* The thread, time, id and CPU at the end of any record but a sample. */
bool perf_decode_trailer(const struct perf_layout *layout, const struct perf_record *record,
			 struct perf_sample *sample);
/* Mappings, names, forks, exits, switches and losses. Other records give EVENT_NONE. */
bool perf_decode_sideband(const struct perf_layout *layout, const struct perf_record *record,
			  struct event *event);

/* Fills an event of weight 1, but for its type, the fault's type, and its call chain. */
void perf_sample_to_fault(const struct perf_layout *layout, const struct perf_record *record,
			  const struct perf_sample *sample, struct event *event);
/* Whether the chain ends in a cookie, under which its user part comes in a record of its own. */
static inline bool perf_sample_is_deferred(const struct perf_sample *sample, uint64_t *cookie)
{
	struct reader words = sample->callchain;

	/* A chain that is too short makes this wrap, and so fail. */
	reader_skip(&words, (uint64_t)words.left - 2 * sizeof(uint64_t));

	bool is_deferred = reader_u64(&words) == CONTEXT_USER_DEFERRED;

	*cookie = reader_u64(&words);
	return is_deferred;
}

/* Copies the chain into `room` without its context markers. */
struct callchain perf_sample_callchain(const struct perf_sample *sample,
				       uint64_t room[MAX_STACK_DEPTH]);
/* The same, with the registers and the copy of the stack in `stack`, if those were sampled. */
struct callchain perf_sample_stack(const struct perf_layout *layout,
				   const struct perf_sample *sample, uint64_t room[MAX_STACK_DEPTH],
				   struct stack_sample *stack);
/* User register `number`, in the architecture's perf numbering, or 0 if it wasn't sampled. */
uint64_t perf_sample_register(const struct perf_layout *layout, const struct perf_sample *sample,
			      unsigned number);
