/* Syscalls to show between the faults. */
#include "base/text.h"
#include "linux/syscall_names.h"
#include "linux/tracefs.h"
#include "live/tracepoints/collectors.h"
#include "live/tracepoints/raw_syscalls.h"

#include <inttypes.h>

/* The kernel takes a filter of less than a page. */
enum { MAX_FILTER = 4000 };

/* The calls on memory read the same on every kernel. A '-' marks an int. */
static const struct {
	const char *calls;
	const char *parameters;
} memory_calls[] = {
	{ "mmap", "*addr,len,prot,flags,-fd,off" },
	{ "mmap2", "*addr,len,prot,flags,-fd,pgoff" },
	{ "munmap", "*addr,len" },
	{ "mprotect", "*start,len,prot" },
	{ "pkey_mprotect", "*start,len,prot,-pkey" },
	{ "mremap", "*addr,old_len,new_len,flags,*new_addr" },
	{ "madvise", "*start,len,-behavior" },
	{ "brk", "*brk" },
	{ "msync,mlock2", "*start,len,-flags" },
	{ "mlock,munlock", "*start,len" },
	{ "mlockall", "-flags" },
};

struct known_call {
	string_id name;
	string_id parameters;
	uint8_t signed_ints; /* A bit for each argument of which only 32 bits count, */
	uint8_t unsigned_ints; /* as a register's upper half may hold anything. */
	bool is_chosen;
};

struct syscall_collector {
	struct collector collector;
	struct session *session;
	struct trace *trace;
	struct tracepoints *tracepoints;
	struct raw_syscalls raw;
	struct buffer filter;
	struct map calls; /* By number and word size. */
};

static void add_parameter(struct buffer *list, const char *declaration, struct reader name)
{
	static const char signed_types[] = "int,pid_t,clockid_t,timer_t,key_t,mqd_t,__s32,rwf_t";
	static const char unsigned_types[] = "unsigned int,unsigned,u32,__u32,umode_t,uid_t,gid_t";
	const char *bare =
		declaration + (text_starts(declaration, "const ") ? strlen("const ") : 0);
	const char *space = strrchr(bare, ' ');
	AUTO_FREE char *type = string_format("%.*s", space ? (int)(space - bare) : 0, bare);

	buffer_text(list, list->size ? "," : "");
	buffer_text(list, strchr(type, '*')			   ? "*"
			  : text_matches_any(signed_types, type)   ? "-"
			  : text_matches_any(unsigned_types, type) ? "+"
								   : "");
	buffer_add(list, name.next, name.left);
}

/* Each syscall has a tracepoint of its own too, whose format names its parameters. */
static bool read_parameters(struct syscall_collector *syscalls, const char *name,
			    struct buffer *list)
{
	AUTO_FREE char *plain = string_format("events/syscalls/sys_enter_%s/format", name);
	AUTO_FREE char *renamed = string_format("events/syscalls/sys_enter_new%s/format", name);
	AUTO_BUFFER text = { 0 };
	struct traced_member member;
	int root;
	struct error *error =
		tracepoints_root(syscalls->tracepoints, &root)
			?: tracefs_read(root, tracefs_has(root, renamed) ? renamed : plain, &text);
	struct reader format = reader_over(text.bytes, text.size);
	bool found = !error;

	error_free(error);
	for (struct reader part; tracepoint_format_next(&format, &part, &member);) {
		AUTO_FREE char *declaration =
			string_format("%.*s", (int)part.left, (const char *)part.next);

		if (!strstr(declaration, " common_") && !strstr(declaration, " __syscall_nr") &&
		    !text_starts(declaration, "__data_loc"))
			add_parameter(list, declaration, tracepoint_format_name(part));
	}
	return found;
}

static void find_parameters(struct syscall_collector *syscalls, const char *name,
			    struct known_call *call)
{
	AUTO_BUFFER marked = { 0 };
	AUTO_BUFFER list = { 0 };
	unsigned index = 0;

	for (size_t i = 0; i < COUNT_OF(memory_calls); i++)
		if (text_matches_any(memory_calls[i].calls, name))
			buffer_text(&marked, memory_calls[i].parameters);
	if (!marked.size && !read_parameters(syscalls, name, &marked))
		return;
	for (const char *c = buffer_string(&marked); *c && index < SYSCALL_ARGUMENTS; c++) {
		if (*c == '-')
			call->signed_ints |= (uint8_t)(1U << index);
		else if (*c == '+')
			call->unsigned_ints |= (uint8_t)(1U << index);
		else
			buffer_char(&list, *c);
		index += *c == ',';
	}
	call->parameters = catalog_add_string(&syscalls->trace->catalog, buffer_string(&list));
}

static const struct known_call *call_of(struct syscall_collector *syscalls,
					const struct raw_syscall *raw)
{
	/* A program can try any number of numbers that no syscall has. */
	enum { MAX_DISTINCT_CALLS = 4096 };
	int32_t number = syscalls->calls.count < MAX_DISTINCT_CALLS ? raw->number : -1;
	uint64_t key = (uint64_t)(uint32_t)raw->number << 1 | raw->is_32_bit;
	struct known_call *call = map_get_pointer(&syscalls->calls, key);

	if (call || number < 0)
		return call;

	const char *choice = syscalls->trace->needs.syscall_names;
	const char *known = name_of_number(syscall_table(raw->is_32_bit), (uint64_t)number);
	AUTO_FREE char *name = known ? string_copy(known) : string_format("syscall_%d", number);

	call = NEW(struct known_call);
	call->name = catalog_add_string(&syscalls->trace->catalog, name);
	call->is_chosen = !choice || syscall_is_chosen(choice, name);
	/* The old 32-bit mmap takes its arguments in memory. */
	if (known && call->is_chosen && !(raw->is_32_bit && text_equal(name, "mmap")))
		find_parameters(syscalls, name, call);
	map_set_pointer(&syscalls->calls, key, call);
	return call;
}

static struct error *on_sample(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	struct syscall_collector *syscalls = spec->context;
	bool is_entry = spec->attr.config == syscalls->raw.entry.id;
	struct event event =
		event_at_sample(is_entry ? EVENT_SYSCALL_ENTRY : EVENT_SYSCALL_EXIT, sample);
	struct raw_syscall raw;

	if (!raw_syscalls_decode(&syscalls->raw, spec, sample, &raw))
		return NULL;

	const struct known_call *call = call_of(syscalls, &raw);

	if (call ? !call->is_chosen : is_entry && syscalls->trace->needs.syscall_names)
		return NULL;
	event.syscall = (struct syscall){ .result = raw.result,
					  .name = call ? call->name : 0,
					  .parameters = call ? call->parameters : 0 };
	for (unsigned i = 0; call && i < SYSCALL_ARGUMENTS; i++)
		event.syscall.arguments[i] =
			call->signed_ints >> i & 1     ? (uint64_t)(int32_t)raw.arguments[i]
			: call->unsigned_ints >> i & 1 ? (uint32_t)raw.arguments[i]
						       : raw.arguments[i];
	return session_deliver(syscalls->session, &event);
}

/* The kernel can't tell word sizes apart, so this lets more through than was chosen. */
static void filter_by_choice(struct buffer *filter, const char *choice)
{
	const size_t before = filter->size;

	if (choice[0] == '!' || strstr(choice, "syscall_"))
		return;
	buffer_text(filter, " && (id < 0");
	for (int is_32_bit = 0; is_32_bit <= 1; is_32_bit++)
		for (const struct named_number *call = syscall_table(is_32_bit); call->name; call++)
			if (syscall_is_chosen(choice, call->name))
				buffer_format(filter, "||id==%" PRIu64, call->number);
	buffer_char(filter, ')');
	if (filter->size > MAX_FILTER)
		filter->size = before;
}

static void destroy(struct collector *collector)
{
	struct syscall_collector *syscalls =
		CONTAINER_OF(collector, struct syscall_collector, collector);

	map_free_pointers(&syscalls->calls, free);
	buffer_free(&syscalls->filter);
	free(syscalls);
}

struct error *tracepoint_syscalls_add(struct session *session, struct tracepoints *tracepoints)
{
	struct event_set *events = session_events(session);
	const char *choice = events->trace->needs.syscall_names;
	struct raw_syscalls raw;

	if (choice)
		TRY(syscall_check_choice(choice));

	struct error *error = raw_syscalls_find(tracepoints, &raw);

	if (error)
		return tracepoints_refusal(tracepoints, error, "showing syscalls");

	struct syscall_collector *syscalls = NEW(struct syscall_collector);
	const struct tracepoint *ends[] = { &raw.exit, &raw.entry };

	*syscalls = (struct syscall_collector){
		{ .destroy = destroy }, session, events->trace, tracepoints, raw
	};
	session_add_collector(session, &syscalls->collector);
	/* Tracing pgflt's own writes would cause more. */
	buffer_format(&syscalls->filter, "common_pid != %d",
		      events->tracee->target->kind == TARGET_MACHINE ? getpid() : 0);
	if (choice)
		filter_by_choice(&syscalls->filter, choice);
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		struct event_spec spec =
			tracepoints_spec(tracepoints, ends[i], on_sample, syscalls);

		spec.filter = buffer_string(&syscalls->filter);
		raw_syscalls_sample(&spec.attr, events->features);
		event_set_add(events, &spec);
	}
	return NULL;
}
