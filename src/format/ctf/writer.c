/* Writes faults as a CTF 1.8 kernel trace, in the shape that LTTng gives them. */
#include "base/text.h"
#include "format/ctf/catalog.h"
#include "format/ctf/ctf.h"
#include "format/ctf/metadata.h"
#include "symbol/callers.h"

#include <inttypes.h>

/* Every reader parses the metadata whole, so notices stop being added once it is this large. */
#define MAX_NOTICE_BYTES (16 * MIB)

enum { MAX_LATE_FAULTS = 1 << 16 };

struct ctf_writer {
	struct sink sink;
	struct trace *trace;
	bool lttng_names;
	bool is_described;
	struct ctf_folder folder;
	struct map files; /* By CPU. */
	/* Faults delivered out of time order. Each batch is sorted into stream files of its own. */
	VECTOR(struct fault) late;
	uint32_t late_lots;
	SIDE_TABLE(char *) printable; /* By string. */
	struct dictionary_writer dictionary;
	struct totals given;
	uint64_t written;
	uint64_t discarded;
	bool discarded_uncounted;
};

struct __attribute__((packed)) event_head {
	uint8_t id;
	uint64_t time_ns;
	int32_t pid;
	int32_t tid;
};

struct __attribute__((packed)) event_figures {
	uint64_t address;
	uint64_t ip;
	uint8_t error_code;
	uint8_t error_code_known;
	uint64_t duration_ns; /* UNMEASURED reads as -1. */
	uint64_t blocked_ns;
	uint32_t weight;
};

struct __attribute__((packed)) event_tail {
	uint64_t page_size;
	uint16_t evidence;
	uint64_t who_and_where;
	uint64_t code_and_stack;
};

struct __attribute__((packed)) event_delays {
	uint64_t runqueue_ns; /* Or UNMEASURED, */
	uint64_t throttled_ns; /* as this may be. */
	struct delays delays; /* Of those two, the part that was seen may still be the cause. */
	uint8_t watched;
	uint8_t work;
	uint32_t waited_in;
	uint64_t holder_and_call;
};

_Static_assert(sizeof(struct delays) == 5 * sizeof(uint64_t), "metadata.c declares each delay");

/* Never an empty string, for which babeltrace 2.0 shows an earlier event's. */
static void add_word(struct buffer *out, const char *word)
{
	word = word && *word ? word : "unknown";
	buffer_add(out, word, strlen(word) + 1);
}

static void add_name(struct ctf_writer *writer, struct buffer *out, string_id name)
{
	char **text = SIDE_AT(&writer->printable, &writer->trace->catalog.strings, name);

	if (!*text && name) {
		struct buffer printable = { 0 };

		text_printable(&printable, trace_string(writer->trace, name));
		*text = buffer_string(&printable);
	}
	add_word(out, *text);
}

static struct event_figures figures_of(const struct fault *fault)
{
	return (struct event_figures){
		.address = fault->evidence & EVIDENCE_NO_ADDRESS ? UNMEASURED : fault->address,
		.ip = fault->evidence & EVIDENCE_NO_IP ? UNMEASURED : fault->ip,
		.error_code = (uint8_t)((fault->evidence & EVIDENCE_PRESENT ? CTF_PRESENT : 0) |
					(fault->concluded.access == ACCESS_WRITE ? CTF_WRITE : 0) |
					(fault->concluded.access == ACCESS_EXEC ? CTF_FETCH : 0) |
					(fault->mode == MODE_USER ? CTF_USER : 0)),
		.error_code_known =
			(uint8_t)((fault->evidence & (EVIDENCE_PRESENT | EVIDENCE_ABSENT)
					   ? CTF_PRESENT
					   : 0) |
				  (fault->concluded.access ? CTF_WRITE | CTF_FETCH : 0) |
				  (fault->mode ? CTF_USER : 0)),
		.duration_ns = fault->duration_ns,
		.blocked_ns = fault->blocked_ns,
		.weight = fault->weight,
	};
}

/* The conclusion for other tools, then the evidence for pgflt to conclude from afresh. */
static void add_cause(struct ctf_writer *writer, struct buffer *out, const struct fault *fault)
{
	struct dictionary_writer *dictionary = &writer->dictionary;
	const struct delays *delays = &fault->delays;
	struct event_delays seen = {
		.runqueue_ns = fault->watched & WATCHED_RUNQUEUE ? delays->runqueue_ns : UNMEASURED,
		.throttled_ns =
			fault->watched & WATCHED_THROTTLE ? delays->throttled_ns : UNMEASURED,
		.delays = *delays,
		.watched = fault->watched,
		.work = fault->work,
		.waited_in = dictionary_id(dictionary, RECORD_STRING, fault->waited_in),
	};

	seen.holder_and_call = (uint64_t)dictionary_id(dictionary, RECORD_STRING, fault->holder)
			       << 32;
	seen.holder_and_call |= dictionary_id(dictionary, RECORD_STRING, fault->holder_call);
	/* "unknown" is a cause. */
	add_word(out, cause_names[fault->concluded.cause] ?: "none");
	add_name(writer, out, fault_holder(fault));
	add_name(writer, out, fault_holder_call(fault));
	buffer_add(out, &seen, sizeof(seen));
}

static void add_owners(struct ctf_writer *writer, struct buffer *out, const struct fault *fault)
{
	struct dictionary_writer *dictionary = &writer->dictionary;
	struct caller caller = fault_caller(writer->trace, fault);
	struct caller allocator = stack_caller(writer->trace, fault->allocation);
	uint64_t size = fault->allocation_size ?: UNMEASURED;
	uint64_t stacks = (uint64_t)dictionary_id(dictionary, RECORD_FRAME, fault->short_stack)
			  << 32;

	stacks |= dictionary_id(dictionary, RECORD_FRAME, fault->allocation);
	add_name(writer, out, caller.function);
	add_name(writer, out, caller.place);
	add_name(writer, out, allocator.function);
	add_name(writer, out, allocator.place);
	buffer_add(out, &size, sizeof(size));
	buffer_add(out, &stacks, sizeof(stacks));
}

static struct error *write_fault(struct ctf_writer *writer, struct ctf_file *file,
				 const struct fault *fault)
{
	struct trace *trace = writer->trace;
	struct dictionary_writer *dictionary = &writer->dictionary;
	struct buffer *out = &file->packet;
	const struct task *task = catalog_task(&trace->catalog, fault->task);
	struct code_name code = names_code(trace->names, fault->site);
	struct event_head head = { fault->mode, fault->time_ns, task->pid, task->tid };
	struct event_figures figures = figures_of(fault);
	struct event_tail tail = { fault->page_shift ? UINT64_C(1) << fault->page_shift
						     : UNMEASURED,
				   fault->evidence };

	tail.who_and_where = (uint64_t)dictionary_id(dictionary, RECORD_TASK, fault->task) << 32;
	tail.who_and_where |= dictionary_id(dictionary, RECORD_MAPPING, fault->mapping);
	tail.code_and_stack = (uint64_t)dictionary_id(dictionary, RECORD_SITE, fault->site) << 32;
	tail.code_and_stack |= dictionary_id(dictionary, RECORD_FRAME, fault->stack);
	dictionary_writer_name_data(dictionary, fault);
	TRY(ctf_file_advance(&writer->folder, file, fault->time_ns));
	buffer_add(out, &head, sizeof(head));
	add_name(writer, out, task->comm);
	buffer_add(out, &figures, sizeof(figures));
	add_word(out, fault_type_names[fault->type]);
	add_word(out, fault_kind_names[fault->concluded.kind]);
	add_word(out, fault_access_names[fault->concluded.access]);
	add_name(writer, out, code.object);
	add_name(writer, out, code.function);
	add_name(writer, out, catalog_mapping(&trace->catalog, fault->mapping)->region);
	add_name(writer, out,
		 names_data(trace->names, fault->mapping, fault->address).variable.name);
	buffer_add(out, &tail, sizeof(tail));
	add_cause(writer, out, fault);
	add_owners(writer, out, fault);
	writer->written++;
	return NULL;
}

static struct ctf_file *file_of(struct ctf_writer *writer, int32_t cpu, uint64_t time_ns)
{
	struct ctf_file *file = map_get_pointer(&writer->files, (uint32_t)cpu);

	if (!file) {
		file = NEW(struct ctf_file);
		file->cpu = cpu;
		file->last_ns = MIN(time_ns, writer->trace->info.start_ns);
		map_set_pointer(&writer->files, (uint32_t)cpu, file);
	}
	return file;
}

static int by_cpu_and_time(const void *left, const void *right)
{
	const struct fault *a = left;
	const struct fault *b = right;

	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->time_ns, b->time_ns);
}

static struct error *write_late(struct ctf_writer *writer)
{
	const struct fault *faults = writer->late.items;
	struct error *error = NULL;

	VECTOR_SORT(&writer->late, by_cpu_and_time);
	writer->late_lots++;
	for (size_t i = 0; i < writer->late.count && !error;) {
		struct ctf_file file = { .cpu = faults[i].cpu,
					 .channel = writer->late_lots,
					 .last_ns = faults[i].time_ns };

		for (; i < writer->late.count && faults[i].cpu == file.cpu && !error; i++)
			error = write_fault(writer, &file, &faults[i]);
		error = error ?: ctf_file_finish(&writer->folder, &file);
		buffer_free(&file.packet);
	}
	writer->late.count = 0;
	return error;
}

static struct error *describe(struct ctf_writer *writer, const char *environment)
{
	AUTO_BUFFER metadata = { 0 };

	writer->is_described = true;
	ctf_metadata_write(&metadata, writer->trace, &writer->folder, writer->lttng_names,
			   environment);
	return ctf_folder_describe(&writer->folder, &metadata);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct ctf_writer *writer = CONTAINER_OF(sink, struct ctf_writer, sink);

	/* At once, so that what has been written can be read even if pgflt is killed. */
	if (!writer->is_described)
		TRY(describe(writer, ""));
	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		struct ctf_file *file = file_of(writer, fault->cpu, fault->time_ns);

		totals_count(&writer->given, fault);
		if (fault->time_ns >= file->last_ns) {
			TRY(write_fault(writer, file, fault));
			continue;
		}
		VECTOR_PUSH(&writer->late, *fault);
		if (writer->late.count == MAX_LATE_FAULTS)
			TRY(write_late(writer));
	}
	return NULL;
}

static struct error *discard(struct ctf_writer *writer, int32_t cpu, uint64_t count,
			     uint64_t from_ns, uint64_t until_ns)
{
	if (count == UNMEASURED)
		writer->discarded_uncounted = true;
	else
		writer->discarded += count;
	return ctf_file_discard(&writer->folder, file_of(writer, cpu, from_ns), count, from_ns,
				until_ns);
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct ctf_writer *writer = CONTAINER_OF(sink, struct ctf_writer, sink);
	bool is_loss = notice->type == NOTICE_LOSS;

	if (is_loss || writer->dictionary.records.size < MAX_NOTICE_BYTES)
		dictionary_write(
			&writer->dictionary,
			&(struct record){ RECORD_NOTICE + notice->type, .notice = *notice });
	else
		remark(&writer->trace->remarks, REMARK_NOTE,
		       "the CTF trace holds every fault, but only the first %s of forks, mappings "
		       "and syscalls",
		       show_size(MAX_NOTICE_BYTES).text);
	if (!is_loss || !notice->loss.faults)
		return NULL;
	return discard(writer, notice->cpu, notice->loss.faults, notice->time_ns,
		       MIN(notice->loss.until_ns, (uint64_t)INT64_MAX / 2));
}

/* Some losses are known only from the totals, and so only to lie somewhere in the trace. */
static struct error *discard_the_rest(struct ctf_writer *writer)
{
	const struct trace_info *info = &writer->trace->info;
	uint64_t lost = writer->trace->totals.lost;

	if (lost == UNMEASURED ? writer->discarded_uncounted : lost <= writer->discarded)
		return NULL;
	return discard(writer, NO_CPU, lost == UNMEASURED ? lost : lost - writer->discarded,
		       info->start_ns, info->end_ns);
}

static void define_summary(struct ctf_writer *writer)
{
	struct trace *trace = writer->trace;
	struct record info = dictionary_info_record(trace);
	struct record totals = { RECORD_TOTALS, .running = { trace->totals, trace->info.end_ns } };

	totals_add(&totals.running.totals, &writer->given, -1);
	dictionary_write(&writer->dictionary, &info);
	dictionary_write(&writer->dictionary, &totals);
	dictionary_write_remarks(&writer->dictionary);
}

static struct error *on_finish(struct sink *sink)
{
	struct ctf_writer *writer = CONTAINER_OF(sink, struct ctf_writer, sink);
	AUTO_BUFFER environment = { 0 };
	int64_t offset_ns;

	TRY(write_late(writer));
	TRY(discard_the_rest(writer));
	/* Readers refuse a trace that has no stream. */
	if (!writer->files.count)
		file_of(writer, NO_CPU, writer->trace->info.start_ns);
	MAP_EACH(entry, &writer->files)
		TRY(ctf_file_finish(&writer->folder, entry->pointer));
	define_summary(writer);
	buffer_format(&environment, "\t" CTF_FAULTS_KEY " = %" PRIu64 ";\n", writer->written);
	TRY(ctf_catalog_pack(&writer->dictionary.records, &environment));
	if (!ctf_clock_offset(writer->trace, &offset_ns))
		remark(&writer->trace->remarks, REMARK_NOTE,
		       "the input has no time of day, so this trace won't line up with others\n"
		       "with perf, record with: -k CLOCK_MONOTONIC");
	return describe(writer, buffer_string(&environment));
}

static void free_file(void *file)
{
	buffer_free(&((struct ctf_file *)file)->packet);
	free(file);
}

static void destroy(struct sink *sink)
{
	struct ctf_writer *writer = CONTAINER_OF(sink, struct ctf_writer, sink);

	map_free_pointers(&writer->files, free_file);
	SIDE_FREE(&writer->printable);
	VECTOR_FREE(&writer->late);
	dictionary_writer_free(&writer->dictionary);
	ctf_folder_close(&writer->folder);
	free(writer);
}

struct error *ctf_sink_create(struct trace *trace, const char *path, const char *input,
			      const struct owner *owner, bool lttng_names, struct sink **sink)
{
	struct ctf_writer *writer = NEW(struct ctf_writer);
	struct error *error = ctf_folder_open(&writer->folder, path, input, owner);

	writer->sink = (struct sink){
		.faults = on_faults, .notice = on_notice, .finish = on_finish, .destroy = destroy
	};
	writer->trace = writer->dictionary.trace = trace;
	writer->lttng_names = lttng_names;
	writer->printable.table.release = cleanup_free;
	if (!error && ctf_folder_shuts_out_owner(&writer->folder))
		remark(&trace->remarks, REMARK_ALERT,
		       "the user of --run-as may be unable to read %s, a folder that isn't theirs\n"
		       "give it to them with chown, or name a new folder with -o",
		       path);
	if (error)
		destroy(&writer->sink);
	else
		*sink = &writer->sink;
	return error;
}
