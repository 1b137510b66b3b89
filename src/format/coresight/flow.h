/* Follows each thread through a decoded trace, and makes a fault and a path of every abort. */
#pragma once

#include "assemble/assembler.h"

enum step_type {
	STEP_CONTEXT, /* .mode, .tid */
	STEP_CODE, /* Instructions ran from .address to .end, and the last was an .exit. */
	STEP_TARGET, /* The core came to .address, where there is no image to follow it in. */
	STEP_EXCEPTION, /* .cause, taken at .address */
	STEP_EXCEPTION_RETURN,
	STEP_PAUSE, /* Tracing was off for a while, as it is when a traced thread sleeps. */
	STEP_LOSS,
};

struct trace_step {
	enum step_type type;
	uint64_t address;
	uint64_t end;
	enum { EXIT_OTHER, EXIT_CALL, EXIT_RETURN } exit;
	enum { CAUSE_OTHER, CAUSE_INSTRUCTION_ABORT, CAUSE_DATA_ABORT, CAUSE_ANY_ABORT } cause;
	enum fault_mode mode;
	int32_t tid; /* Or NO_PID. */
};

/* What is known of one core. Start with `cpu`, `tid` at NO_PID, and zeros. */
struct traced_core {
	int32_t cpu;
	int32_t tid; /* From the trace itself. */
	enum fault_mode mode;
	bool is_in_gap; /* An overflow is reported as it begins, and again as it ends. */
	bool follows_abort; /* No code has been seen since one. */
	bool marks_returns; /* ETMv4 does so even where there is no image; ETE doesn't. */
};

struct flow_counts {
	uint64_t user_steps;
	uint64_t user_code; /* Those of them that did more than announce the mode. */
	uint64_t kernel_code; /* Steps that were followed through an image, */
	uint64_t kernel_targets; /* and those that could not be. */
	uint64_t aborts;
	uint64_t handler_entries; /* Faults whose abort wasn't traced. */
	uint64_t losses;
	uint64_t named_steps; /* Of those where a handler was looked for. */
};

/* Start with the first two members, `tid` at NO_PID, and zeros. */
struct coresight_flow {
	struct trace *trace;
	struct assembler *assembler;
	int32_t tid; /* Whose trace this is, where the container says. */
	struct map processes; /* From a tid to its pid, where the container says. */
	struct map threads;
	struct flow_counts counts;
	bool sees_outer_handler; /* Then an entry to the inner one is no new fault. */
};

MUST_CHECK struct error *coresight_flow_step(struct coresight_flow *flow, struct traced_core *core,
					     const struct trace_step *step);
/* Delivers the faults that are still open, with their paths marked as cut. */
MUST_CHECK struct error *coresight_flow_abandon(struct coresight_flow *flow);
void coresight_flow_free(struct coresight_flow *flow);
