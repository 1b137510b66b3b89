/* perf script's -F: which columns a dump has, for each event of its input. */
#pragma once

#include "base/stream.h"
#include "trace/trace.h"

enum script_field {
	SCRIPT_COMM = 1 << 0,
	SCRIPT_PID = 1 << 1,
	SCRIPT_TID = 1 << 2,
	SCRIPT_CPU = 1 << 3,
	SCRIPT_MISC = 1 << 4,
	SCRIPT_TOD = 1 << 5,
	SCRIPT_TIME = 1 << 6,
	SCRIPT_PERIOD = 1 << 7,
	SCRIPT_EVENT = 1 << 8,
	SCRIPT_FLAGS = 1 << 9,
	SCRIPT_TRACE = 1 << 10,
	SCRIPT_ADDR = 1 << 11,
	SCRIPT_DATA_SRC = 1 << 12,
	SCRIPT_WEIGHT = 1 << 13,
	SCRIPT_INS_LAT = 1 << 14,
	SCRIPT_IP = 1 << 15,
	SCRIPT_SYM = 1 << 16,
	SCRIPT_SYMOFF = 1 << 17,
	SCRIPT_DSO = 1 << 18,
	SCRIPT_SRCLINE = 1 << 19,
	SCRIPT_IREGS = 1 << 20,
	SCRIPT_UREGS = 1 << 21,
	SCRIPT_PHYS_ADDR = 1 << 22,
	SCRIPT_DATA_PAGE_SIZE = 1 << 23,
	SCRIPT_CODE_PAGE_SIZE = 1 << 24,
	/* Not a column: its stacks were unwound, so frames are calls, and may have been inlined. */
	SCRIPT_UNWOUND = 1 << 25,
};

/* All zeros is the default. Each mask is of enum script_field. */
struct field_choice {
	bool replaces; /* `added` is the whole list. */
	uint32_t added;
	uint32_t removed;
};

struct script_style {
	const id_list *cpus; /* Those whose mappings and losses are shown; empty for all. */
	struct field_choice software;
	struct field_choice tracepoint;
	enum { CLOCK_AS_RECORDED, CLOCK_SINCE_FIRST, CLOCK_SINCE_PREVIOUS } clock;
	bool nanoseconds;
	bool hides_stacks;
	bool hides_inlined;
	bool full_source_paths;
	bool shows_mappings;
	bool shows_losses;
};

/* How the lines of one event look. */
struct script_event {
	char *label; /* Its name, padded, and a colon. */
	uint32_t fields;
	bool shows_stack;
	bool is_tracepoint;
	bool has_split_weight;
};

/* By the sample log's events; or, for an input without details, by enum fault_type. */
typedef VECTOR(struct script_event) script_events;

/* Applies one -F, such as "comm,ip", "+addr,-period" or "sw:tid". */
MUST_CHECK struct error *script_style_add_fields(struct script_style *style, const char *list);
/* Fails if a field was asked for that the input lacks. Free `events` whatever this returns. */
MUST_CHECK struct error *script_events_settle(const struct script_style *style,
					      const struct trace *trace, script_events *events);
void script_events_free(script_events *events);

/* Faults in the layout of perf script. `style` must outlive the sink. Fails if it asks for a field
 * that the input lacks. */
MUST_CHECK struct error *script_sink_create(struct trace *trace, struct stream *output,
					    const struct script_style *style, struct sink **sink);
