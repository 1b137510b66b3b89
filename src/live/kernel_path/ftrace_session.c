#include "live/kernel_path/ftrace_session.h"

#include "base/file.h"
#include "base/text.h"
#include "linux/tracefs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#define BUFFER_BYTES (32 * MIB)
#define ALL_BUFFERS_BYTES (256 * MIB)
#define INSTANCE_PREFIX "pgflt-"

#if defined(__aarch64__)
const char ftrace_graph_roots[] = "do_mem_abort";
#elif defined(__arm__)
const char ftrace_graph_roots[] = "do_DataAbort,do_PrefetchAbort";
#else
const char ftrace_graph_roots[] = "handle_mm_fault";
#endif

/* The top-level settings that have no one idle value, in the order in which they are put back. */
static const char *const saved_files[] = { "options/function-fork", "trace_clock", "buffer_size_kb",
					   "tracing_on" };

struct idle_setting {
	const char *file;
	const char *beginning; /* Of its contents while nobody has set it. */
};

/* These apply to the graphs of every instance, */
static const struct idle_setting shared_settings[] = { { "set_graph_notrace", "####" },
						       { "max_graph_depth", "0" },
						       { "tracing_thresh", "0" },
						       { 0 } };
/* and these to the top level alone. */
static const struct idle_setting top_settings[] = { { "current_tracer", "nop" },
						    { "set_ftrace_pid", "no pid" },
						    { "set_ftrace_filter", "####" },
						    { "set_ftrace_notrace", "####" },
						    { "set_graph_function", "####" },
						    { "set_event", "#" },
						    { 0 } };

/* "" where it can't be read. The caller frees it. */
static char *setting(int folder, const char *file)
{
	struct buffer text = { 0 };

	error_free(tracefs_read(folder, file, &text));
	return buffer_string(&text);
}

static bool setting_has(int folder, const char *file, const char *part)
{
	AUTO_FREE char *text = setting(folder, file);

	return strstr(text, part);
}

/* The first of them that somebody has changed, or NULL. */
static const char *changed_setting(int root, const struct idle_setting *settings)
{
	for (; settings->file; settings++) {
		AUTO_FREE char *text = setting(root, settings->file);

		if (*text && !text_starts(text, settings->beginning))
			return settings->file;
	}
	return NULL;
}

static const char *sign_of_top_level_use(int root)
{
	const char *changed = changed_setting(root, top_settings);

	/* Changing the tracer would erase what the buffer holds. */
	if (!changed && !setting_has(root, "trace", "entries-written: 0/"))
		return "trace";
	return changed;
}

static bool graph_roots_are_ours(int root)
{
	AUTO_FREE char *text = setting(root, "set_graph_function");
	bool any = false;

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line; any = true)
		if (!text_matches_any(ftrace_graph_roots, line))
			return false;
	return any;
}

/* Calls `visit` with each instance's path, and gives whether it was true for any. */
static bool for_any_instance(int root, bool (*visit)(int root, const char *path))
{
	int fd = openat(root, "instances", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	bool any = false;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO_FREE char *path = string_format("instances/%s", entry->d_name);

		any |= entry->d_name[0] != '.' && visit(root, path);
	}
	if (folder)
		closedir(folder);
	return any;
}

static bool draws_graphs(int root, const char *path)
{
	AUTO_FREE char *file = string_format("%s/current_tracer", path);

	return setting_has(root, file, "function_graph");
}

static bool anyone_draws_graphs(int root)
{
	return draws_graphs(root, ".") || for_any_instance(root, draws_graphs);
}

/* "[mono] boot" and "7 (expanded: 1408)" are the files' ways to say "mono" and "1408". */
static void add_saved_value(struct buffer *name, int root, const char *file)
{
	AUTO_FREE char *text = setting(root, file);
	const char *value = strpbrk(text, "[:");

	value = value ? value + 1 + (value[1] == ' ') : text;
	buffer_format(name, ",%.*s", (int)strcspn(value, "])\n"), value);
}

static struct error *restore_top_level(int root, const char *instance)
{
	AUTO_FREE char *name = string_copy(instance);
	char *values = name;
	struct error *error = tracefs_write(root, "current_tracer", "nop");

	error = error_first(error, tracefs_write(root, "set_ftrace_pid", ""));
	strsep(&values, ",");
	for (size_t i = 0; i < COUNT_OF(saved_files) && values; i++)
		error = error_first(error,
				    tracefs_write(root, saved_files[i], strsep(&values, ",")));
	return error;
}

static struct error *release_graph_roots(int root)
{
	return graph_roots_are_ours(root) && !anyone_draws_graphs(root)
		       ? tracefs_write(root, "set_graph_function", "")
		       : NULL;
}

static bool has_graph_tracer(int root, const char *path)
{
	AUTO_FREE char *file = string_format("%s/available_tracers", path);

	return setting_has(root, file, "function_graph");
}

static bool recover_one(int root, const char *path)
{
	if (!text_starts(text_basename(path), INSTANCE_PREFIX))
		return false;

	bool used_top_level = strchr(path, ',') && !has_graph_tracer(root, path);

	if (unlinkat(root, path, AT_REMOVEDIR) != 0)
		return false;
	/* pgflt sets set_graph_function first and clears it last, so others aren't its own. */
	if (used_top_level && graph_roots_are_ours(root))
		error_free(restore_top_level(root, path));
	error_free(release_graph_roots(root));
	return true;
}

/* Keeps two pgflts from changing the settings at once. Closing it lets go. */
static int lock_tracefs(int root)
{
	int fd = openat(root, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		flock(fd, LOCK_EX);
	return fd;
}

void ftrace_recover(int root, struct remarks *remarks)
{
	__attribute__((unused)) AUTO_CLOSE int lock = lock_tracefs(root);

	if (for_any_instance(root, recover_one))
		remark(remarks, REMARK_NOTE,
		       "put back the ftrace settings that a killed pgflt left");
}

static struct error *with_errnum(struct error *error, int errnum)
{
	if (error)
		error->errnum = errnum;
	return error;
}

static struct error *in_use(const char *file)
{
	return with_errnum(
		error_remedy(
			error_new("someone else is using ftrace, which this kernel can't share: "
				  "see %s in /sys/kernel/tracing",
				  file),
			"wait for them to finish, or clear that file if it was left behind"),
		EBUSY);
}

static struct error *make_instance(struct ftrace_session *session, bool saves_settings)
{
	AUTO_BUFFER path = { 0 };

	buffer_format(&path, "instances/" INSTANCE_PREFIX "%" PRIu64, clock_ns(CLOCK_MONOTONIC));
	for (size_t i = 0; i < COUNT_OF(saved_files) && saves_settings; i++)
		add_saved_value(&path, session->root, saved_files[i]);
	if (mkdirat(session->root, buffer_string(&path), 0700) != 0)
		return error_errno(errno, "cannot make an instance in tracefs");
	session->instance = string_copy(buffer_string(&path));
	buffer_text(&path, "/trace_options");
	session->lock = openat(session->root, buffer_string(&path), O_RDONLY | O_CLOEXEC);
	return session->lock < 0 ? error_errno(errno, "cannot open an instance in tracefs") : NULL;
}

static struct error *configure(const struct ftrace_session *session,
			       const struct ftrace_options *options, bool sets_roots)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t bytes = MIN(BUFFER_BYTES, MIN(ALL_BUFFERS_BYTES, memory / 32) / options->cpus);
	AUTO_FREE char *kilobytes = string_format("%" PRIu64, bytes / KIB);
	AUTO_FREE char *roots = string_format("%s\n", ftrace_graph_roots);
	AUTO_BUFFER threads = { 0 };

	for (char *comma; (comma = strchr(roots, ','));)
		*comma = '\n';
	VECTOR_EACH(tid, options->threads)
		buffer_format(&threads, "%d\n", *tid);
	if (sets_roots)
		TRY(tracefs_write(session->root, "set_graph_function", roots));
	TRY(tracefs_write(session->folder, "tracing_on", "0"));
	TRY(tracefs_write(session->folder, "trace_clock", "mono"));
	TRY(tracefs_write(session->folder, "buffer_size_kb", kilobytes));
	TRY(tracefs_write(session->folder, "options/function-fork", options->inherits ? "1" : "0"));
	TRY(tracefs_write(session->folder, "set_ftrace_pid", buffer_string(&threads)));
	return tracefs_write(session->folder, "current_tracer", "function_graph");
}

static struct error *start(struct ftrace_session *session, const struct ftrace_options *options)
{
	const int root = session->root;
	__attribute__((unused)) AUTO_CLOSE int lock = lock_tracefs(root);
	const char *shared = changed_setting(root, shared_settings);
	const char *top = sign_of_top_level_use(root);
	bool roots_are_free = setting_has(root, "set_graph_function", "####");

	if (shared || (!roots_are_free && !graph_roots_are_ours(root)))
		return in_use(shared ?: "set_graph_function");
	TRY(with_errnum(make_instance(session, !top), ENOTSUP));

	bool is_private = has_graph_tracer(root, session->instance);

	if (top && !is_private)
		return in_use(top);
	session->folder = openat(root, is_private ? session->instance : ".",
				 O_PATH | O_DIRECTORY | O_CLOEXEC);

	/* The roots would narrow another's graph too. Without them there is only more to read. */
	struct error *error =
		configure(session, options, roots_are_free && !anyone_draws_graphs(root));

	if (error && error->errnum == EBUSY) {
		error_free(error);
		return in_use("trace_pipe");
	}
	return with_errnum(error_context(error, "the kernel refuses function_graph"), ENOTSUP);
}

struct error *ftrace_check_graph(int root)
{
	int64_t enabled;

	if (!has_graph_tracer(root, "."))
		return error_remedy(error_new("this kernel has no function_graph tracer"),
				    "use a kernel built with CONFIG_FUNCTION_GRAPH_TRACER");
	/* The tracer would still start, and record nothing. */
	if (file_read_number("/proc/sys/kernel/ftrace_enabled", &enabled) && !enabled)
		return error_remedy(error_new("ftrace's function tracers are switched off"),
				    "sudo sysctl kernel.ftrace_enabled=1");
	return NULL;
}

struct error *ftrace_session_open(struct ftrace_session *session, int root,
				  const struct ftrace_options *options)
{
	*session = (struct ftrace_session){ .root = root, .folder = -1, .lock = -1 };
	TRY(with_errnum(ftrace_check_graph(root), ENOTSUP));

	struct error *error = start(session, options);

	return error ? error_first(error, ftrace_session_close(session)) : NULL;
}

struct error *ftrace_session_close(struct ftrace_session *session)
{
	if (!session->instance)
		return NULL;

	const int root = session->root;
	__attribute__((unused)) AUTO_CLOSE int lock = lock_tracefs(root);
	AUTO_FREE char *instance = session->instance;
	struct error *error = NULL;

	session->instance = NULL;
	if (session->folder >= 0) {
		error = has_graph_tracer(root, instance)
				? tracefs_write(session->folder, "current_tracer", "nop")
				: restore_top_level(root, instance);
		error = error_first(error, release_graph_roots(root));
	}
	cleanup_close(&session->folder);
	cleanup_close(&session->lock);
	if (unlinkat(root, instance, AT_REMOVEDIR) != 0)
		error = error_first(error,
				    error_errno(errno, "cannot remove %s in tracefs", instance));
	return error;
}
