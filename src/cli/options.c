#include "cli/options.h"

#include "cli/extensions.h"
#include "cli/messages.h"
#include "cli/value_lists.h"
#include "format/input.h"
#include "linux/cpus.h"
#include "linux/perf_record.h"

#define SHORTEST_INTERVAL_NS (50 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (86400 * NS_PER_S)

enum { MIN_STACK_BYTES = 8, MAX_STACK_BYTES = 1 << 16, MAX_RING_PAGES = 1 << 18 };

enum option {
	OPTION_PIDS,
	OPTION_TIDS,
	OPTION_ALL,
	OPTION_USER,
	OPTION_CGROUP,
	OPTION_INPUT,
	OPTION_RUN_AS,
	OPTION_FILTER,
	OPTION_MAX_EVENTS,
	OPTION_SKIP,
	OPTION_STACKS,
	OPTION_CALL_GRAPH,
	OPTION_MAX_STACK,
	OPTION_SOURCE,
	OPTION_ACCESS,
	OPTION_EVICT,
	OPTION_PERIOD,
	OPTION_RING_PAGES,
	OPTION_ENGINE,
};

#define SETTINGS struct options
static const struct flag target_flags[] = {
	{ OPTION_PIDS, "-p --pid", "PIDS", "attach to these processes; with -i, choose them" },
	{ SETS(target.descendants), "--descendants", NULL,
	  "with -p, their running children too, and theirs" },
	{ OPTION_TIDS, "-t --tid", "TIDS", "attach to these threads alone; with -i, choose them" },
	{ OPTION_ALL, "-a --all-cpus", NULL, "trace the whole machine" },
	{ TEXT_IN(target.cpus), "-C --cpu", "CPUS",
	  "trace these CPUs, such as 0,2-3; with -i, choose them" },
	{ OPTION_USER, "-u --uid", "USER", "trace this user's processes" },
	{ OPTION_CGROUP, "-G --cgroup", "CGROUP", "trace this cgroup and those below it" },
	{ SETS(target.no_inherit), "--no-inherit", NULL, "don't follow new threads and children" },
	{ 0 },
};

static const struct flag input_flags[] = {
	{ OPTION_INPUT, "-i --input", "FILE",
	  "read a saved trace, or each piece of one; - is standard input" },
	{ TEXT_IN(names.symfs), "--symfs", "FOLDER",
	  "find the traced machine's binaries under here" },
	{ TEXT_IN(names.kallsyms), "--kallsyms", "FILE",
	  "name kernel code from this copy of kallsyms" },
	{ TEXT_IN(names.vmlinux), "--vmlinux", "FILE", "name kernel code from this image" },
	{ 0 },
};

static const struct flag selection_flags[] = {
	{ OPTION_FILTER, "--filter", "EXPR", "such as: type == major && duration > 1ms" },
	{ SPAN_IN(target.duration_ns), "--for", "TIME", "stop after this long, such as 10s" },
	{ TIME_IN(target.delay_ns), "-D --delay", "MS", "start after this long" },
	{ OPTION_MAX_EVENTS, "--max-events", "N", "stop at this many" },
	{ 0 },
};

static const struct flag capture_flags[] = {
	{ OPTION_RUN_AS, "--run-as", "USER",
	  "run the command as this user, who gets the output too" },
	{ OPTION_STACKS, "-g", NULL, "take call stacks, by frame pointers" },
	{ OPTION_CALL_GRAPH, "--call-graph", "fp|dwarf",
	  "take call stacks; dwarf needs no frame pointers" },
	{ OPTION_MAX_STACK, "--max-stack", "N", "keep this many frames (1024)" },
	{ OPTION_SOURCE, "--source", NULL, "find source lines and inlined frames" },
	{ OPTION_ACCESS, "--access", NULL, "tell reads from writes (root, x86)" },
	{ SETS(target.allocations), "--allocations", NULL,
	  "find which call allocated the memory that faulted" },
	{ SETS(capture.light), "--light", NULL, "the least overhead, and no durations" },
	{ SETS(capture.no_causes), "--no-causes", NULL,
	  "don't find why faults were slow, or which calls hid faults" },
	{ SETS(needs.no_callers), "--no-callers", NULL, "don't find the program's own frame" },
	{ OPTION_SKIP, "--skip", "GLOB", "an object or a function that is never the caller" },
	{ SETS(target.cold), "--cold", NULL,
	  "first evict the command's files from the page cache" },
	{ OPTION_EVICT, "--evict", "PATH", "evict this file or folder too; implies --cold" },
	{ SETS(target.every_page), "--every-page", NULL,
	  "make each file page that the command touches a fault" },
	{ OPTION_PERIOD, "-c --count", "N", "keep one fault in N" },
	{ OPTION_RING_PAGES, "-m --mmap-pages", "PAGES", "the size of each CPU's ring" },
	{ OPTION_ENGINE, "--engine", "perf|bpf", "how faults are captured" },
	{ 0 },
};

static const struct flag output_flags[] = {
	{ TEXT_IN(output), "-o --output", "FILE", "write results here; - is standard output" },
	{ TEXT_IN(format), "--format", "FORMAT", "see the usage above" },
	{ 0 },
};

static const struct flag general_flags[] = {
	{ SETS(full_paths), "-v --verbose", NULL, "full paths in names" },
	{ SETS(quiet), "-q --quiet", NULL, "no remarks" },
	{ SETS(help), "-h --help", NULL, "show this help" },
	{ 0 },
};

void options_init(struct options *options)
{
	*options = (struct options){ .capture.period = 1,
				     .needs.max_stack = MAX_STACK_DEPTH,
				     .say = message_say };
}

void options_free(struct options *options)
{
	VECTOR_FREE(&options->target.ids);
	VECTOR_FREE(&options->inputs);
	user_free(&options->target.run_as);
	VECTOR_FREE(&options->target.also_evicted);
	filter_destroy(options->selection.filter);
	free(options->filter_text);
	free(options->needs.skipped);
	chosen_ids_free(&options->ids);
}

static struct error *choose_target(struct options *options, enum target_kind kind)
{
	enum target_kind chosen = options->target.kind;

	/* perf wants -a beside -G, where it adds nothing. */
	if (kind == TARGET_MACHINE && chosen == TARGET_CGROUP)
		return NULL;
	if (chosen != TARGET_COMMAND && chosen != kind &&
	    !(kind == TARGET_CGROUP && chosen == TARGET_MACHINE))
		return error_remedy(error_new("another target was given already"),
				    "use one of -p, -t, -a, -u and -G");
	options->target.kind = kind;
	return NULL;
}

void options_add_condition(struct options *options, struct filter *filter, const char *text)
{
	AUTO_FREE char *before = options->filter_text;

	options->filter_text =
		before ? string_format("(%s) && (%s)", before, text) : string_copy(text);
	options->fields.named |= filter_fields(filter);
	options->selection.filter = filter_join(options->selection.filter, filter);
}

struct error *options_add_filter(struct options *options, const char *text)
{
	struct filter *filter;

	TRY(filter_parse(text, &filter));
	options_add_condition(options, filter, text);
	return NULL;
}

static struct error *parse_u32(const char *text, uint32_t highest, uint32_t *result)
{
	uint64_t count;

	TRY(parse_count(text, 1, highest, &count));
	*result = (uint32_t)count;
	return NULL;
}

static struct error *parse_ring_pages(const char *text, uint32_t *pages)
{
	uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t bytes;

	if (!strpbrk(text, "BKMGkmg"))
		return parse_u32(text, MAX_RING_PAGES * 4096U / (uint32_t)page_size, pages);
	TRY(parse_size(text, &bytes));
	if (!bytes || bytes > MAX_RING_PAGES * UINT64_C(4096))
		return error_new("a ring must be between one page and 1G");
	*pages = (uint32_t)((bytes + page_size - 1) / page_size);
	return NULL;
}

static struct error *parse_call_graph(const char *text, struct needs *needs)
{
	/* perf takes a size after a comma. */
	AUTO_FREE char *method = string_format("%.*s", (int)strcspn(text, ","), text);
	int index;

	TRY(flags_choose(method, "fp|dwarf", &index));
	needs->stacks = index ? STACKS_DWARF : STACKS_FRAME_POINTERS;
	if (!index || !strchr(text, ','))
		return NULL;

	uint64_t bytes;

	TRY(parse_size(strchr(text, ',') + 1, &bytes));
	if (bytes < MIN_STACK_BYTES || bytes > MAX_STACK_BYTES)
		return error_new("the size of the stack's copy must be from %d to %d bytes",
				 MIN_STACK_BYTES, MAX_STACK_BYTES);
	needs->stack_bytes = (uint32_t)bytes;
	return NULL;
}

static struct error *add_skipped(struct needs *needs, const char *glob)
{
	if (!*glob)
		return error_remedy(error_new("the pattern is empty"),
				    "give an object or a function, such as 'libz.so*' or xmalloc");

	AUTO_FREE char *before = needs->skipped;

	needs->skipped = string_format("%s%s\n", before ?: "", glob);
	return NULL;
}

static struct error *apply(void *settings, int id, const char *value)
{
	struct options *options = settings;
	struct target *target = &options->target;
	int index;

	switch ((enum option)id) {
	case OPTION_PIDS:
		return ids_parse(value, &options->ids.pids);
	case OPTION_TIDS:
		return ids_parse(value, &options->ids.tids);
	case OPTION_ALL:
		return choose_target(options, TARGET_MACHINE);
	case OPTION_USER:
		target->user = value;
		return choose_target(options, TARGET_USER);
	case OPTION_CGROUP:
		target->cgroup = value;
		return choose_target(options, TARGET_CGROUP);
	case OPTION_INPUT:
		VECTOR_PUSH(&options->inputs, value);
		options->input = options->inputs.items[0];
		break;
	case OPTION_RUN_AS:
		return user_find(value, &target->run_as);
	case OPTION_FILTER:
		return options_add_filter(options, value);
	case OPTION_MAX_EVENTS:
		return parse_count(value, 1, UINT64_MAX, &options->selection.max_events);
	case OPTION_SKIP:
		return add_skipped(&options->needs, value);
	case OPTION_STACKS:
		options->fields.named |= FIELD_BIT(STACK);
		break;
	case OPTION_CALL_GRAPH:
		options->fields.named |= FIELD_BIT(STACK);
		return parse_call_graph(value, &options->needs);
	case OPTION_MAX_STACK:
		return parse_u32(value, MAX_STACK_DEPTH, &options->needs.max_stack);
	case OPTION_SOURCE:
		options->fields.named |= FIELD_BIT(SOURCE);
		break;
	case OPTION_ACCESS:
		options->fields.named |= FIELD_BIT(ACCESS);
		break;
	case OPTION_EVICT:
		VECTOR_PUSH(&target->also_evicted, value);
		target->cold = true;
		break;
	case OPTION_PERIOD:
		return parse_u32(value, INT32_MAX, &options->capture.period);
	case OPTION_RING_PAGES:
		return parse_ring_pages(value, &options->capture.ring_pages);
	case OPTION_ENGINE:
		TRY(flags_choose(value, "perf|bpf", &index));
		options->capture.engine = index ? ENGINE_BPF : ENGINE_PERF;
		break;
	}
	return NULL;
}

size_t options_groups(struct options *options, unsigned without, struct flag_group *groups)
{
	/* In the order of enum option_group. */
	const struct flag_group all[MAX_OPTION_GROUPS] = {
		{ "Live targets, instead of a command", target_flags, apply, options },
		{ "Saved input", input_flags, apply, options },
		{ "Which faults", selection_flags, apply, options },
		{ "Capture", capture_flags, apply, options },
		{ "Output", output_flags, apply, options },
		{ "General", general_flags, apply, options },
	};
	size_t count = 0;

	for (size_t i = 0; i < MAX_OPTION_GROUPS; i++)
		if (!(without & 1U << i))
			groups[count++] = all[i];
	return count;
}

struct error *options_apply(struct options *options, const char *name, const char *value)
{
	struct flag_group groups[MAX_OPTION_GROUPS];

	return flags_apply(groups, options_groups(options, 0, groups), name, value);
}

struct error *options_check_command(const struct options *options)
{
	const char *name = options->operands[0];

	if (name && input_is_trace(name))
		return error_remedy(error_new("%s is a saved trace, and no command to run", name),
				    "to read it, put -i before it: -i %s", name);
	return NULL;
}

static struct error *attach_to(struct options *options, enum target_kind kind, const id_list *ids)
{
	VECTOR_EACH(id, ids)
		VECTOR_PUSH(&options->target.ids, *id);
	return ids->count ? choose_target(options, kind) : NULL;
}

static struct error *settle_ids(struct options *options)
{
	struct target *target = &options->target;

	if (!options->input) {
		TRY(attach_to(options, TARGET_PROCESSES, &options->ids.pids));
		return attach_to(options, TARGET_THREADS, &options->ids.tids);
	}
	if (target->cpus)
		TRY(error_context(cpus_parse(target->cpus, &options->ids.cpus), "-C"));
	target->cpus = NULL;
	TRY(error_context(options_choose_ids(options, FIELD_PID, &options->ids.pids), "--pid"));
	TRY(error_context(options_choose_ids(options, FIELD_TID, &options->ids.tids), "--tid"));
	return error_context(options_choose_ids(options, FIELD_CPU, &options->ids.cpus), "-C");
}

static struct error *refuse_two_inputs(const struct target *target)
{
	struct error *error =
		error_remedy(error_new("-i and a live target were both given"),
			     "give one input: a saved trace, a command, or something to attach to");

	if (target->kind == TARGET_CGROUP)
		return error_remedy(error,
				    "to choose a cgroup's faults: --filter 'cgroup ~ \"*NAME*\"'");
	if (target->kind == TARGET_MACHINE)
		return error_remedy(error, "all of a saved trace is read without -a");
	if (target->command)
		return error_remedy(error, "'%s' was taken for a command", target->command[0]);
	return error;
}

struct error *options_settle_input(struct options *options, const char *default_input)
{
	struct target *target = &options->target;

	TRY(settle_ids(options));
	target->command = options->operands[0] ? options->operands : NULL;
	if (target->cpus && target->kind == TARGET_COMMAND)
		target->kind = TARGET_MACHINE;
	options->is_live = target->command || target->kind != TARGET_COMMAND;
	if ((target->cold || target->every_page) &&
	    (!target->command || target->kind != TARGET_COMMAND))
		return error_remedy(error_new("%s works only on a command that pgflt launches",
					      target->cold ? "--cold" : "--every-page"),
				    "give the command after --, and no other target or input");
	if (target->descendants && target->kind != TARGET_PROCESSES)
		return error_remedy(error_new("--descendants works only on processes to attach to"),
				    options->input ? "a saved trace doesn't say which were children"
						   : "name them with -p PID");
	TRY(options_check_command(options));
	if (target->run_as.name && geteuid() != 0 && geteuid() != target->run_as.ids.uid)
		return error_remedy(error_new("only root can run a command as another user"),
				    "put sudo before pgflt, or leave out --run-as");
	if (options->is_live && options->input)
		return refuse_two_inputs(target);
	if (!options->is_live && !options->input)
		options->input = default_input;
	if (!options->is_live && !options->input)
		return error_remedy(
			error_new("there is nothing to trace"),
			"give a command after --, or -p PID, -a or -i FILE; see --help");
	return NULL;
}

struct error *options_format(const struct options *options, const char *choices, int *index)
{
	*index = 0;
	return options->format
		       ? error_context(flags_choose(options->format, choices, index), "--format")
		       : extension_choose(options->output, choices, index);
}

struct error *options_settle_counts(struct options *options, struct counts_sink *counts_sink)
{
	if (!options->operands[0] && !options->input && options->target.kind == TARGET_COMMAND &&
	    !options->ids.pids.count && !options->ids.tids.count)
		options->target.kind = TARGET_MACHINE;
	TRY(options_settle_input(options, NULL));
	options->counts = counts_sink;
	options->fields.shown =
		FIELD_BIT(CGROUP) | (options->capture.no_causes ? 0 : FIELD_BIT(CAUSE));
	if (options->is_live && !options->selection.filter && !options->selection.max_events) {
		options->capture.counts_sink = counts_sink;
		options->fields.named &= ~FIELD_BIT(STACK);
	}
	return NULL;
}

struct error *options_parse_interval(const char *text, uint64_t *interval_ns)
{
	TRY(parse_time(text, NS_PER_S, interval_ns));
	if (*interval_ns < SHORTEST_INTERVAL_NS || *interval_ns > LONGEST_INTERVAL_NS)
		return error_new("the interval must be between 50ms and a day");
	return NULL;
}
