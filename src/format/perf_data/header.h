/* What a perf.data says of itself: its events, its machine and its binaries. */
#pragma once

#include "linux/perf_record.h"
#include "trace/trace.h"

/* Records that perf writes itself, and those of the kernel's that old headers lack. */
enum perf_data_record_type {
	RECORD_KSYMBOL = 17,
	RECORD_CGROUP = 19,
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_SCHEDSTAT_DOMAIN = 86,
	RECORD_FIRST_OF_PERF = RECORD_ATTR,
};

/* Those of Linux 7.2 and its perf. The ones that pgflt doesn't read say nothing about faults. */
static inline bool perf_data_knows_record(uint32_t type)
{
	return (type >= PERF_RECORD_MMAP && type <= RECORD_CALLCHAIN_DEFERRED) ||
	       (type >= RECORD_FIRST_OF_PERF && type <= RECORD_SCHEDSTAT_DOMAIN);
}

enum { PERF_DATA_PIPE_HEADER_SIZE = 16 };
#define PERF_DATA_MAX_SECTION (256 * MIB)

/* Where a member lies in a tracepoint's raw data. */
struct traced_field {
	uint32_t offset;
	uint32_t size;
};

/* One of x86's two exceptions: tracepoints. */
struct fault_tracepoint {
	enum fault_mode mode; /* MODE_UNKNOWN for any other event. */
	struct traced_field address;
	struct traced_field ip;
	struct traced_field error_code;
};

struct perf_data_event {
	struct perf_layout layout;
	uint32_t type;
	uint64_t config;
	uint64_t period; /* Or the frequency. */
	bool by_frequency;
	bool excludes_user;
	bool excludes_kernel;
	bool inherits;
	bool overwrites;
	bool starts_at_exec;
	bool sees_data_mappings;
	bool sees_switches;
	bool defers_chains;
	bool has_monotonic_times;
	string_id name;
	uint32_t cpu_count; /* Those that it was opened on; 0 for any, or unknown. */
	struct fault_tracepoint tracepoint;
};

/* One of perf's command line. */
struct perf_data_word {
	string_id text;
	uint32_t roles;
	const char *value; /* An option's, if it is in the same word. */
};

/* Start with the first three members. */
struct perf_data_header {
	struct trace *trace;
	const char *path;
	bool swapped;
	bool has_parts; /* Its records continue in data.0, data.1 and so on. */
	bool was_killed; /* The recorder never came back to write the sizes. */
	bool is_cut; /* The file ends before its header says. */
	bool is_system_wide;
	bool is_one_of_many; /* Its run was cut into files. */
	bool has_arguments; /* perf 7.2 saves only its path, and perf inject its own line. */
	bool lacks_words; /* That line is too long, or cut short. */
	uint32_t online_cpus; /* 0 if the file doesn't say. */
	string_id chosen_cpus; /* These two are from perf's command line. */
	string_id event_filter;
	uint64_t data_offset;
	uint64_t data_end;
	VECTOR(struct perf_data_word) words; /* Two of zeros lie past the last. */
	VECTOR(struct perf_data_event) events;
	size_t listed_ids; /* Repeats count too. */
	struct map event_by_id; /* To an index, plus one. */
	struct map counted_cpus; /* By an event's number and a CPU. */
	struct map build_ids; /* By a path's string, to a struct file_identity. */
};

/* Whether these are a perf.data's first bytes, and in which byte order. */
bool perf_data_has_magic(const uint8_t *head, size_t size, bool *swapped);
/* Reads all that lies around the records of a file that isn't in the pipe form. */
MUST_CHECK struct error *perf_data_header_read(struct perf_data_header *header, int fd,
					       uint64_t file_size);
/* The pipe form has records in place of a header. Others are ignored. */
MUST_CHECK struct error *perf_data_header_add(struct perf_data_header *header,
					      const struct perf_record *record);
/* Gives a name to each event that the file left without one. */
void perf_data_header_name_events(struct perf_data_header *header);
void perf_data_header_free(struct perf_data_header *header);

/* The event that wrote a kernel's record, or NULL. */
const struct perf_data_event *perf_data_event_of(const struct perf_data_header *header,
						 const struct perf_record *record);
/* Fills in the build id that the file lists for `path`, unless `identity` has one. */
void perf_data_find_build_id(const struct perf_data_header *header, const char *path,
			     struct file_identity *identity);

/* features.c: one optional section of the header, by its number. */
bool perf_data_wants_feature(uint64_t feature);
void perf_data_read_feature(struct perf_data_header *header, uint64_t feature, struct reader body);
void perf_data_read_build_id(struct perf_data_header *header, const struct perf_record *record);
string_id perf_data_read_text(struct perf_data_header *header, struct reader *body);

/* command_line.c: what perf ran, and how it was told to choose among the faults. */
void perf_data_read_command_line(struct perf_data_header *header, struct reader *body);
/* Whether several words may be the program, and the file's first exec would tell which. */
bool perf_data_doubts_program(const struct perf_data_header *header);
/* `comm` is that of the first exec, or NULL. A command that is still in doubt stays unnamed. */
void perf_data_settle_command(struct perf_data_header *header, const char *comm);

/* tracepoints.c: names the tracepoints, and finds the members of those for faults. */
void perf_data_read_tracepoints(struct perf_data_header *header, struct reader body);
/* Fails `raw` if the member isn't in it. */
uint64_t perf_data_traced_value(struct reader *raw, struct traced_field field);
