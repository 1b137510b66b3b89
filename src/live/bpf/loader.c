#include "live/bpf/loader.h"

#if HAVE_BPF

#include "base/buffer.h"
#include "base/kernel_release.h"
#include "base/library.h"
#include "linux/permission.h"
#include "live/bpf/kernel_types.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/utsname.h>

/* clang-format off */
#define FUNCTIONS(each)                                                                           \
	each(libbpf_set_print) each(bpf_object__open_mem) each(bpf_object__load)                  \
	each(bpf_object__close) each(bpf_object__find_map_by_name)                                \
	each(bpf_object__find_program_by_name) each(bpf_program__fd) each(bpf_map__fd)            \
	each(bpf_map__max_entries) each(bpf_map__set_max_entries)                                 \
	each(bpf_map__set_initial_value) each(bpf_map__value_size) each(bpf_map_update_elem)      \
	each(bpf_map_lookup_and_delete_batch) each(bpf_object__next_program)                      \
	each(bpf_program__type) each(bpf_program__set_autoload) each(bpf_raw_tracepoint_open)
/* clang-format on */

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} libbpf;

static const unsigned char faults_object[] __attribute__((aligned(8))) = {
#include "faults_object.h"
};

/* Without the casts, which came in Linux 6.2 and are open to these programs since 6.12. */
static const unsigned char older_faults_object[] __attribute__((aligned(8))) = {
#include "older_faults_object.h"
};

static const unsigned char counts_object[] __attribute__((aligned(8))) = {
#include "counts_object.h"
};

static const unsigned char hidden_object[] __attribute__((aligned(8))) = {
#include "hidden_object.h"
};

static struct error *load_library(void)
{
#if PGFLT_STATIC
#define LINKED(name) libbpf.name = name;
	FUNCTIONS(LINKED)
	return NULL;
#else
	return library_load("libbpf.so.1", "libbpf1", FUNCTIONS(LIBRARY_NAME), &libbpf);
#endif
}

/* libbpf's callback has no context. */
static struct buffer *complaints;

static PRINTF_LIKE(2, 0) int keep_complaint(enum libbpf_print_level level, const char *format,
					    va_list arguments)
{
	if (level == LIBBPF_WARN && complaints) {
		AUTO_FREE char *text = string_vformat(format, arguments);

		buffer_text(complaints, text);
	}
	return 0;
}

/* A verifier's log is long, and its reason comes last. */
static const char *last_lines(struct buffer *log)
{
	enum { SHOWN_LINES = 8 };
	size_t start = log->size;

	while (log->size && log->bytes[log->size - 1] == '\n')
		start = --log->size;
	for (unsigned lines = 0; start; start--)
		if (log->bytes[start - 1] == '\n' && ++lines == SHOWN_LINES)
			break;
	return buffer_string(log) + start;
}

/* Which Linux 5.x has all that they use: atomics, arm64's JIT for those, and a task's registers. */
static unsigned minor_release_needed(bool with_stacks)
{
#ifdef __aarch64__
	return 18;
#else
	return with_stacks ? 15 : 12;
#endif
}

/* The release is only asked after a refusal, since vendors bring newer BPF to older kernels. */
static struct error *refusal(const struct bpf_request *request, int errnum, struct buffer *log)
{
	bool with_stacks = request->settings.register_mask && errnum != EPERM;
	unsigned minor = minor_release_needed(with_stacks);
	struct utsname system;

	if (uname(&system) == 0 && kernel_is_before(system.release, 5, minor))
		return error_remedy(error_new("the BPF programs need Linux 5.%u%s, and this is %s",
					      minor, with_stacks ? " for stacks" : "",
					      system.release),
				    "use a newer kernel");
	if (errnum == EPERM)
		return error_context(permission_denied_to(request->trace, PRIVILEGE_BPF),
				     "pgflt may not load BPF programs");

	struct error *error = error_errno(errnum, "the kernel refuses the BPF programs");

	return log->size ? error_remedy(error, "%s", last_lines(log)) : error;
}

static struct bpf_map *map_named(const struct loaded_bpf *loaded, const char *name)
{
	return libbpf.bpf_object__find_map_by_name(loaded->object, name);
}

static int configure(const struct bpf_request *request, const struct loaded_bpf *loaded)
{
	int (*resize)(struct bpf_map *, __u32) = libbpf.bpf_map__set_max_entries;
	int result =
		libbpf.bpf_map__set_initial_value(map_named(loaded, ".rodata.settings"),
						  &request->settings, sizeof(request->settings))
			?: resize(map_named(loaded, "cpus"), request->cpus)
			?: resize(map_named(loaded, "delays"), request->cpus);

	for (struct bpf_program *program = NULL;
	     (program = libbpf.bpf_object__next_program(loaded->object, program));)
		if (libbpf.bpf_program__type(program) == BPF_PROG_TYPE_RAW_TRACEPOINT)
			libbpf.bpf_program__set_autoload(program, request->settings.with_causes);
	if (request->purpose == BPF_FOR_FAULTS)
		return result
			       ?: resize(map_named(loaded, "cells"),
					 request->cpus * request->settings.ring_cells);
	if (!result)
		result = resize(map_named(loaded, "first_table"), request->table_size);
	return result ?: resize(map_named(loaded, "second_table"), request->table_size);
}

static struct error *share(const struct loaded_bpf *loaded, const char *name,
			   struct shared_area *area)
{
	const struct bpf_map *map = map_named(loaded, name);
	size_t size = (size_t)libbpf.bpf_map__max_entries(map) * libbpf.bpf_map__value_size(map);
	void *start =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, libbpf.bpf_map__fd(map), 0);

	if (start == MAP_FAILED)
		return error_errno(errno, "cannot map the BPF programs' memory");
	*area = (struct shared_area){ start, size };
	return NULL;
}

static struct error *load_object(const struct bpf_request *request, const void *bytes, size_t size,
				 struct loaded_bpf *loaded)
{
	AUTO_BUFFER log = { 0 };

	complaints = &log;
	libbpf.libbpf_set_print(keep_complaint);
	loaded->object = libbpf.bpf_object__open_mem(bytes, size, NULL);

	int result = !loaded->object
			     ? -errno
			     : configure(request, loaded) ?: libbpf.bpf_object__load(loaded->object);

	complaints = NULL;
#ifdef M_TRIM_THRESHOLD
	/* libbpf has read all of the kernel's types, and freed them. */
	malloc_trim(0);
#endif
	return result ? refusal(request, -result, &log) : NULL;
}

static struct error *load_best_object(const struct bpf_request *request, struct loaded_bpf *loaded)
{
	if (request->purpose == BPF_FOR_COUNTS)
		return load_object(request, counts_object, sizeof(counts_object), loaded);

	struct utsname system;

	/* A refusal takes as long as a load. */
	if (uname(&system) == 0 && !kernel_is_before(system.release, 6, 12)) {
		struct error *error =
			load_object(request, faults_object, sizeof(faults_object), loaded);

		if (!error)
			return NULL;
		error_free(error);
		bpf_loader_unload(loaded);
	}
	return load_object(request, older_faults_object, sizeof(older_faults_object), loaded);
}

static int program_named(const struct loaded_bpf *loaded, const char *name)
{
	return libbpf.bpf_program__fd(
		libbpf.bpf_object__find_program_by_name(loaded->object, name));
}

struct error *bpf_loader_load(const struct bpf_request *request, struct loaded_bpf *loaded)
{
	static const char *const names[PROGRAMS] = { "pgflt_minor", "pgflt_major", "pgflt_entry" };

	if (access(KERNEL_TYPES, F_OK) != 0)
		return error_remedy(error_new("this kernel has no BTF (" KERNEL_TYPES ")"),
				    "use one built with CONFIG_DEBUG_INFO_BTF, and mount /sys");
	TRY(load_library());
	TRY(load_best_object(request, loaded));
	for (size_t i = 0; i < PROGRAMS; i++)
		loaded->programs[i] = program_named(loaded, names[i]);
	TRY(share(loaded, "cpus", &loaded->cpus));
	TRY(share(loaded, "open_faults", &loaded->open_faults));
	loaded->survey_program = program_named(loaded, "pgflt_survey");
	loaded->delays_map = libbpf.bpf_map__fd(map_named(loaded, "delays"));
	TRY(share(loaded, ".data.survey", &loaded->survey));
	return request->purpose == BPF_FOR_FAULTS ? share(loaded, "cells", &loaded->cells) : NULL;
}

struct error *bpf_loader_hook(struct loaded_bpf *loaded, const char *program,
			      const char *tracepoint)
{
	int link = libbpf.bpf_raw_tracepoint_open(tracepoint, program_named(loaded, program));

	if (link < 0)
		return error_errno(-link, "cannot attach a BPF program to %s", tracepoint);
	VECTOR_PUSH(&loaded->links, link);
	return NULL;
}

void bpf_loader_unload(struct loaded_bpf *loaded)
{
	const struct shared_area areas[] = { loaded->cpus, loaded->open_faults, loaded->cells,
					     loaded->survey };

	for (size_t i = 0; i < COUNT_OF(areas); i++)
		if (areas[i].start)
			munmap(areas[i].start, areas[i].size);
	VECTOR_EACH(link, &loaded->links)
		close(*link);
	VECTOR_FREE(&loaded->links);
	if (loaded->object)
		libbpf.bpf_object__close(loaded->object);
	*loaded = (struct loaded_bpf){ 0 };
}

struct error *bpf_loader_take_counts(struct loaded_bpf *loaded, counts_taker *take, void *context)
{
	enum { BATCH = 256 };
	const int tables[] = { libbpf.bpf_map__fd(map_named(loaded, "first_table")),
			       libbpf.bpf_map__fd(map_named(loaded, "second_table")) };
	const bool full = loaded->second_table_in_use;
	struct counts_key keys[BATCH];
	struct counts_value values[BATCH];
	uint32_t position = 0;

	/* The kernel returns once no program can still be using the table that it replaces. */
	int result =
		libbpf.bpf_map_update_elem(libbpf.bpf_map__fd(map_named(loaded, "table_in_use")),
					   &(uint32_t){ 0 }, &tables[!full], BPF_ANY);

	if (result)
		return error_errno(-result, "cannot swap the BPF tables");
	loaded->second_table_in_use = !full;
	for (const uint32_t *from = NULL; !result; from = &position) {
		uint32_t count = BATCH;

		result = libbpf.bpf_map_lookup_and_delete_batch(
			tables[full], (void *)from, &position, keys, values, &count, NULL);
		if (result && result != -ENOENT)
			return error_errno(-result, "cannot read a BPF table");
		for (uint32_t i = 0; i < count; i++)
			take(context, &keys[i], &values[i]);
	}
	return NULL;
}

bool bpf_loader_load_hidden(const struct hidden_settings *settings, struct loaded_hidden *loaded)
{
	static const char *const hooks[][2] = { { "pgflt_task_exit", "pgflt_task_enter" },
						{ "pgflt_wide_exit", "pgflt_wide_enter" } };
	const bool is_wide = settings->scope != SCOPE_TASKS;
	struct error *error = load_library();
	struct loaded_bpf in = { 0 };

	error_free(error);
	if (error)
		return false;
	libbpf.libbpf_set_print(keep_complaint);
	loaded->object = in.object =
		libbpf.bpf_object__open_mem(hidden_object, sizeof(hidden_object), NULL);
	if (!in.object)
		return false;
	for (size_t i = 0; i < COUNT_OF(*hooks); i++)
		libbpf.bpf_program__set_autoload(
			libbpf.bpf_object__find_program_by_name(in.object, hooks[!is_wide][i]),
			false);

	libbpf.bpf_program__set_autoload(
		libbpf.bpf_object__find_program_by_name(in.object, "pgflt_any_wake"),
		settings->with_wakes);

	int result = libbpf.bpf_map__set_initial_value(map_named(&in, ".rodata.hidden"), settings,
						       sizeof(*settings))
			     ?: libbpf.bpf_object__load(in.object);

	if (result)
		return false;
	for (size_t i = 0; i < COUNT_OF(*hooks); i++)
		loaded->hooks[i] = program_named(&in, hooks[is_wide][i]);
	loaded->hooks[HOOK_WAKE] = program_named(&in, "pgflt_any_wake");
	loaded->wake_output = libbpf.bpf_map__fd(map_named(&in, "wake_output"));
	loaded->seen_minor = program_named(&in, "pgflt_seen_minor");
	loaded->seen_major = program_named(&in, "pgflt_seen_major");
	loaded->output = libbpf.bpf_map__fd(map_named(&in, "hidden_output"));
	return true;
}

bool bpf_loader_attach_hidden(struct loaded_hidden *loaded, enum hidden_hook hook)
{
	static const char *const tracepoints[HIDDEN_HOOKS] = { "sys_exit", "sys_enter",
							       "sched_waking" };
	int link = libbpf.bpf_raw_tracepoint_open(tracepoints[hook], loaded->hooks[hook]);

	loaded->links[hook] = MAX(link, 0);
	return link > 0;
}

void bpf_loader_unload_hidden(struct loaded_hidden *loaded)
{
	for (size_t i = 0; i < COUNT_OF(loaded->links); i++)
		if (loaded->links[i])
			close(loaded->links[i]);
	if (loaded->object)
		libbpf.bpf_object__close(loaded->object);
}

#else

bool bpf_loader_load_hidden(const struct hidden_settings *settings, struct loaded_hidden *loaded)
{
	return false;
}

bool bpf_loader_attach_hidden(struct loaded_hidden *loaded, enum hidden_hook hook)
{
	return false;
}

void bpf_loader_unload_hidden(struct loaded_hidden *loaded)
{
}

struct error *bpf_loader_load(const struct bpf_request *request, struct loaded_bpf *loaded)
{
#if defined(__x86_64__) || defined(__AARCH64EL__)
	return error_remedy(error_new("this build has no BPF programs"),
			    "install clang and libbpf-dev, and build again");
#else
	return error_new("the BPF programs are for x86-64 and 64-bit ARM alone");
#endif
}

struct error *bpf_loader_hook(struct loaded_bpf *loaded, const char *program,
			      const char *tracepoint)
{
	return error_new("this build has no BPF programs");
}

void bpf_loader_unload(struct loaded_bpf *loaded)
{
}

struct error *bpf_loader_take_counts(struct loaded_bpf *loaded, counts_taker *take, void *context)
{
	return error_new("this build has no BPF programs");
}

#endif
