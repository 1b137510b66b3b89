/* What another tool's file says beyond its faults: its events, and details for `script`. */
#pragma once

#include "trace/event.h"

enum { MAX_SAMPLED_REGISTERS = 64 };

struct recorded_event {
	string_id name;
	bool is_fault;
	bool is_tracepoint;
	uint64_t samples; /* Final once the source has run. */
	uint64_t sample_type; /* PERF_SAMPLE_* */
};

struct sampled_registers {
	uint64_t abi; /* 0 where there are none. */
	uint64_t mask;
	uint64_t values[MAX_SAMPLED_REGISTERS]; /* One for each bit of `mask`. */
};

/* One record as the file has it. */
struct record_detail {
	uint32_t event; /* An index into the log's events. */
	uint32_t record_type; /* PERF_RECORD_* */
	uint16_t misc;
	int32_t pid; /* The thread that wrote it, which needn't be the one that it is about. */
	int32_t tid;
	union {
		struct {
			uint64_t period;
			uint64_t physical;
			uint64_t data_page_size;
			uint64_t code_page_size;
			uint64_t data_source;
			uint64_t weight;
			uint64_t traced_ip; /* These three are a tracepoint's. */
			uint64_t error_code;
			bool traced_in_kernel;
			struct sampled_registers user_registers;
			struct sampled_registers interrupt_registers;
		};
		struct event sideband; /* Its strings are the catalog's. */
	};
};

struct sample_log {
	VECTOR(struct recorded_event) events;
	uint64_t unknown_records; /* In a perf.data: those of types newer than pgflt. */
	bool has_details; /* Set on opening: faults and notices will carry a `detail`. */
	uint64_t epoch_offset_ns; /* Added to a time, gives the time since 1970; or 0. */
	uint64_t first_ns; /* Of the samples of every event, where the file says; or both 0. */
	uint64_t last_ns;
	struct record_detail *recent;
	uint32_t last;
};

void sample_log_free(struct sample_log *log);
/* Room for a record's detail, and its number. It is reused after a few batches of faults. */
struct record_detail *sample_log_add(struct sample_log *log, uint32_t *number);

/* NULL for number 0. */
static inline const struct record_detail *sample_log_get(const struct sample_log *log,
							 uint32_t number)
{
	return log->recent && number ? &log->recent[number - 1] : NULL;
}
