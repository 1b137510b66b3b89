/* The checks of pgflt's surroundings, and of the kernel's other tracers. */
#include "base/file.h"
#include "cmd/doctor/checks.h"
#include "linux/coresight_sinks.h"
#include "linux/machine.h"
#include "linux/permission.h"
#include "linux/tracefs.h"
#include "live/kernel_path/ftrace_session.h"
#include "live/session/perf_open.h"
#include "symbol/kernel/kallsyms.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static void check_namespaces(struct checks *checks)
{
	struct error *error = NULL;

	if (machine_has_pid_namespace())
		error = error_remedy(
			error_new("this is a pid namespace, as in a container"),
			"run pgflt on the host, or start the container with --pid host");
	checks_add(checks, "pid-namespace",
		   "the pids, names and mappings of every process outside it", error,
		   "the machine's own, so every process is in view");
	error = NULL;
	if (machine_has_user_namespace())
		error = error_remedy(
			error_new("this is a user namespace, whose root is an ordinary "
				  "user to the kernel's tracers"),
			"run pgflt on the host, or start the container as root, with --userns "
			"host");
	checks_add(checks, "user-namespace", "all that needs root, even with sudo", error,
		   "the machine's own, so root is root");
	checks_add(checks, "time-namespace", "all live tracing", machine_check_clock(),
		   "the clock is the kernel's own");
}

static void check_seccomp(struct checks *checks)
{
	uint64_t mode = 0;

	proc_status_number(getpid(), "Seccomp", &mode);
	checks_add(checks, "seccomp", "all live tracing",
		   rights_read(false).perf_filtered ? permission_denied(0, ANY_COMMAND) : NULL,
		   mode ? "there is a filter, and it lets perf_event_open through" : "no filter");
}

static void check_kernel_symbols(struct checks *checks)
{
	struct kallsyms symbols = { 0 };
	struct error *error = kallsyms_read(&symbols, "/proc/kallsyms", "_stext", true);

	if (error) {
		bool is_missing = error->errnum == ENOENT;

		error_free(error);
		error = is_missing ? error_remedy(error_new("there is no /proc/kallsyms"),
						  "use a kernel built with CONFIG_KALLSYMS")
				   : error_context(permission_denied(PRIVILEGE_KERNEL_SYMBOLS,
								     ANY_COMMAND),
						   "/proc/kallsyms shows no addresses");
	}
	checks_add(checks, "kernel-symbols", "the names of kernel functions", error,
		   "read addresses from /proc/kallsyms");
	kallsyms_free(&symbols);
}

/* It is opened as `path` opens it, and not switched on, which would slow the whole machine. */
static struct error *try_function_graph(void)
{
	AUTO_CLOSE int root = tracefs_open();
	AUTO_BUFFER tracers = { 0 };
	struct error *error = root < 0 ? error_errno(errno, "cannot reach tracefs")
				       : tracefs_read(root, "available_tracers", &tracers);

	if (error && (error->errnum == EACCES || error->errnum == EPERM)) {
		error_free(error);
		return error_context(permission_denied(PRIVILEGE_TRACEPOINTS, ANY_COMMAND),
				     "cannot trace inside the kernel");
	}
	if (error)
		return error_remedy(error, "use a kernel built with CONFIG_FUNCTION_GRAPH_TRACER");
	TRY(ftrace_check_graph(root));

	AUTO_CLOSE int filter = openat(root, "set_graph_function", O_WRONLY | O_APPEND | O_CLOEXEC);

	return filter >= 0
		       ? NULL
		       : error_remedy(error_errno(errno, "cannot open ftrace's function filter"),
				      "use a kernel that isn't locked down, outside a container");
}

static struct error *try_coresight(uint32_t type, const char *sinks)
{
	struct perf_event_attr attr = { .type = type, .size = sizeof(attr), .disabled = 1 };
	AUTO_CLOSE int fd = perf_open(&attr, 0, -1, false);

	if (fd >= 0)
		return NULL;

	struct error *error = perf_is_denial(errno)
				      ? permission_denied(PRIVILEGE_KERNEL_MODE, "perf record ...")
				      : error_remedy(error_new("%s", strerror(errno)),
						     "see why in: sudo dmesg | grep -i coresight");

	return error_context(error, "cannot trace the kernel with cs_etm (sinks: %s)", sinks);
}

static void check_coresight(struct checks *checks)
{
	static const char loses[] = "hardware traces of the kernel's path, made with perf";
	int64_t type;

	if (!file_read_number(CORESIGHT_PMU "/type", &type)) {
		checks_add(
			checks, "coresight", loses,
			error_remedy(
				error_new("this machine has no CoreSight trace units"),
				"on an ARM board that has them: sudo modprobe -a coresight-etm4x "
				"coresight-tmc coresight-funnel coresight-replicator"),
			"none");
		return;
	}

	AUTO_FREE char *sinks = coresight_list_sinks();

	/* The event opens without a sink, and fails only when perf maps its buffer. */
	checks_add(checks, "coresight", loses,
		   *sinks ? try_coresight((uint32_t)type, sinks)
			  : error_remedy(error_new("cs_etm lists no sink for the trace to go to"),
					 "sudo modprobe -a coresight-tmc coresight-trbe\n"
					 "before Linux 5.1, look in /sys/bus/coresight/devices"),
		   "opened a cs_etm event that includes the kernel; sinks: %s", sinks);
	if (*sinks)
		checks->checks.items[checks->checks.count - 1].command =
			coresight_capture_command_among(sinks);
}

static void check_build(struct checks *checks)
{
	AUTO_BUFFER missing = { 0 };
	AUTO_FREE char *features = string_copy(PGFLT_FEATURES);

	for (char *rest = features; rest;) {
		const char *feature = strsep(&rest, " ");

		if (feature[0] == '-')
			buffer_format(&missing, "%s%s", missing.size ? ", " : "", feature + 1);
	}
	checks_add(checks, "libraries", "what those libraries add, such as function names",
		   missing.size
			   ? error_remedy(error_new("this build lacks %s", buffer_string(&missing)),
					  "on Debian, plain make installs and uses them; or "
					  "record here, and read there with --symfs")
			   : NULL,
		   "this build has every optional one");
}

void checks_of_system(struct checks *checks)
{
	check_kernel_symbols(checks);
	checks_add(checks, "function-graph",
		   "exact trees from `path`, which rebuilds partial ones from tracepoints",
		   try_function_graph(), "the tracer is there, and its filter opens");
	check_coresight(checks);
	check_seccomp(checks);
	check_namespaces(checks);
	check_build(checks);
}
