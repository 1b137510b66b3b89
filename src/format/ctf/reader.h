/* One CTF trace's events, from all its streams, in time order. */
#pragma once

#include "format/ctf/declarations.h"
#include "format/ctf/find.h"
#include "trace/gaps.h"

/* The fields that pgflt asks for. Those up to CTF_LAST_CONTEXT are contexts. */
/* clang-format off */
#define CTF_FIELDS(each) \
	each(CONTEXT_PID, "pid") each(CONTEXT_TID, "tid") each(CONTEXT_VPID, "vpid") \
	each(CONTEXT_VTID, "vtid") each(CONTEXT_PROCNAME, "procname") \
	each(ADDRESS, "address") each(IP, "ip") each(ERROR_CODE, "error_code") \
	each(ERROR_CODE_KNOWN, "error_code_known") each(DURATION, "duration_ns") \
	each(BLOCKED, "blocked_ns") each(WEIGHT, "weight") each(TYPE, "type") \
	each(PAGE_SIZE, "page_size") each(EVIDENCE, "evidence") \
	each(WHO_AND_WHERE, "who_and_where") each(CODE_AND_STACK, "code_and_stack") \
	each(RUNQUEUE, "seen_runqueue_ns") each(THROTTLED, "seen_throttled_ns") \
	each(WAIT, "wait_ns") \
	each(WORK_TIME, "work_ns") each(LESSER, "lesser_ns") each(WATCHED, "watched") \
	each(WORK, "work") each(WAITED_IN, "waited_in") each(HOLDER_AND_CALL, "holder_and_call") \
	each(ALLOCATION_SIZE, "allocation_size") \
	each(FRAMES_AND_ALLOCATION, "frames_and_allocation") \
	each(PARENT_IP, "parent_ip") each(PREV_TID, "prev_tid") each(PREV_COMM, "prev_comm") \
	each(PREV_STATE, "prev_state") each(NEXT_TID, "next_tid") each(NEXT_COMM, "next_comm") \
	each(PID, "pid") each(TID, "tid") each(OLD_TID, "old_tid") each(FILENAME, "filename") \
	each(PARENT_PID, "parent_pid") each(PARENT_TID, "parent_tid") \
	each(CHILD_PID, "child_pid") each(CHILD_TID, "child_tid") each(RET, "ret")
/* clang-format on */

#define CTF_FIELD_ID(id, name) CTF_##id,
enum ctf_field {
	CTF_FIELDS(CTF_FIELD_ID) CTF_FIELD_COUNT,
	CTF_LAST_CONTEXT = CTF_CONTEXT_PROCNAME
};

enum ctf_value { CTF_ABSENT, CTF_UNSIGNED, CTF_SIGNED, CTF_STRING };

struct ctf_slot {
	enum ctf_value value;
	uint32_t index;
};

enum { CTF_MAX_NUMBERS = 6 };

/* What the events of one name have in common. */
struct ctf_class {
	char *name;
	uint64_t count;
	struct ctf_slot slots[CTF_FIELD_COUNT];
	/* The payload's first integers, and their names joined by commas. */
	struct ctf_slot numbers[CTF_MAX_NUMBERS];
	struct buffer number_names;
	int role; /* These three are the caller's, and start at zero. */
	int call;
	bool is_known;
};

/* It lasts until the next is read. */
struct ctf_event {
	struct ctf_class *class; /* NULL for a loss. */
	uint64_t time_ns;
	int32_t cpu;
	uint64_t lost; /* How many events, or UNMEASURED. */
	const void *context;
	const void *payload;
};

struct ctf_setting {
	const char *name;
	const char *text; /* NULL for a number. */
	int64_t number;
};

/* What is known of a trace once it is open. */
struct ctf_description {
	char *metadata;
	VECTOR(struct ctf_setting) environment;
	uint64_t clock_offset_ns; /* Added to an event's time, gives the time since 1970, */
	bool has_time_of_day; /* if this is set. */
	bool is_damaged;
	VECTOR(struct ctf_class *) classes; /* Those read so far. */
};

struct ctf_reader;

/* Of the traces in `folders`, opens the one that can hold faults, else a kernel's, else any. */
MUST_CHECK struct error *ctf_reader_open(const path_list *folders, struct gaps *gaps,
					 struct ctf_reader **reader);
void ctf_reader_close(struct ctf_reader *reader);
const struct ctf_description *ctf_reader_description(const struct ctf_reader *reader);
/* NULL at the end. A stream that turns out to be damaged ends early, with a warning. */
const struct ctf_event *ctf_reader_next(struct ctf_reader *reader);
MUST_CHECK struct error *ctf_reader_rewind(struct ctf_reader *reader);

/* Whether the metadata holds this text, such as an event's name in quotes. */
static inline bool ctf_declares(const struct ctf_description *description, const char *text)
{
	return strstr(description->metadata, text);
}

/* NULL where the environment lacks it. */
const struct ctf_setting *ctf_setting(const struct ctf_description *description, const char *name);
const char *ctf_setting_text(const struct ctf_description *description, const char *name);

static inline bool ctf_has(const struct ctf_event *event, enum ctf_field field)
{
	return event->class->slots[field].value != CTF_ABSENT;
}

/* A field that is absent or of another type gives `otherwise`, or NULL. */
uint64_t ctf_number(const struct ctf_event *event, enum ctf_field field, uint64_t otherwise);
const char *ctf_text(const struct ctf_event *event, enum ctf_field field);
/* A pid or a tid, or NO_PID. */
int32_t ctf_id(const struct ctf_event *event, enum ctf_field field);
/* The payload's first integers, and zeros after them. */
void ctf_numbers(const struct ctf_event *event, uint64_t numbers[CTF_MAX_NUMBERS]);
