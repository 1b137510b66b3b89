#include "linux/permission.h"

#include "base/text.h"

#include <inttypes.h>

/* What stands between a process and what it wants. */
struct shortfall {
	uint64_t capabilities;
	const char *filtered; /* A system call. */
	bool needs_root; /* Tracefs's files are user 0's, whatever the capabilities. */
	bool needs_tracefs;
};

static bool needs_perfmon(const struct rights *rights, uint32_t wanted)
{
	return wanted & (PRIVILEGE_TRACEPOINTS | PRIVILEGE_BPF) ||
	       (wanted & PRIVILEGE_KERNEL_MODE && rights->paranoid > 1) ||
	       (wanted & PRIVILEGE_WHOLE_CPUS && rights->paranoid > 0);
}

/* CAP_SYS_ADMIN includes the two that Linux 5.8 split from it. */
static uint64_t with_implied(uint64_t capabilities)
{
	return capabilities | (capabilities & MAY_ADMIN ? MAY_PERFMON | MAY_BPF : 0);
}

static struct shortfall shortfall_of(const struct rights *rights, uint32_t wanted)
{
	uint64_t held = rights->in_user_namespace ? 0 : with_implied(rights->effective);
	uint64_t needed = (needs_perfmon(rights, wanted) ? MAY_PERFMON : 0) |
			  (wanted & PRIVILEGE_BPF ? MAY_BPF : 0);
	bool uses_events = wanted != PRIVILEGE_KERNEL_SYMBOLS;
	const char *filtered = uses_events ? rights->perf_filtered : NULL;

	if (!filtered && wanted & PRIVILEGE_BPF)
		filtered = rights->bpf_filtered;
	if ((uses_events && rights->level_bars_all) || (needed && !rights->has_perfmon))
		needed = MAY_ADMIN;

	bool may_mount = (held | needed) & MAY_ADMIN;

	if (wanted & PRIVILEGE_OTHER_USERS)
		needed |= MAY_PTRACE;
	if (wanted & PRIVILEGE_KERNEL_SYMBOLS && (rights->kptr_restrict || rights->paranoid > 1))
		needed |= MAY_SYSLOG;
	return (struct shortfall){
		.capabilities = needed & ~held,
		.filtered = filtered,
		.needs_root = wanted & PRIVILEGE_TRACEPOINTS && !rights->is_root,
		.needs_tracefs =
			wanted & PRIVILEGE_TRACEPOINTS && !rights->tracefs_is_mounted && !may_mount,
	};
}

static bool falls_short(const struct rights *rights, uint32_t wanted)
{
	struct shortfall lack = shortfall_of(rights, wanted);

	return lack.capabilities || lack.filtered || lack.needs_root || lack.needs_tracefs;
}

static struct rights rights_of_root(const struct rights *rights)
{
	struct rights root = *rights;

	root.is_root = true;
	root.effective = rights->bounding;
	return root;
}

static bool sudo_is_enough(const struct rights *rights, uint32_t wanted)
{
	struct rights root = rights_of_root(rights);

	return !rights->is_root && !rights->no_new_privileges && !falls_short(&root, wanted);
}

/* The strictest level that would be enough alone, or -1. */
static int level_that_is_enough(const struct rights *rights, uint32_t wanted)
{
	struct rights lowered = *rights;

	lowered.level_bars_all = false;
	for (lowered.paranoid = MIN(rights->paranoid - 1, 2); lowered.paranoid >= 0;
	     lowered.paranoid--)
		if (!falls_short(&lowered, wanted))
			return (int)lowered.paranoid;
	return -1;
}

static void add_capabilities(struct buffer *out, uint64_t capabilities, const char *before_first,
			     const char *before_others)
{
	static const struct {
		uint64_t bit;
		const char *name;
	} names[] = { { MAY_BPF, "BPF" },
		      { MAY_PERFMON, "PERFMON" },
		      { MAY_ADMIN, "SYS_ADMIN" },
		      { MAY_PTRACE, "SYS_PTRACE" },
		      { MAY_SYSLOG, "SYSLOG" } };
	const char *before = before_first;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (!(capabilities & names[i].bit))
			continue;
		buffer_format(out, "%s%s", before, names[i].name);
		before = before_others;
	}
}

static void add_cause(struct buffer *out, const struct rights *rights, uint32_t wanted)
{
	struct shortfall lack = shortfall_of(rights, wanted);
	bool blames_level = (rights->level_bars_all && lack.capabilities & MAY_ADMIN) ||
			    level_that_is_enough(rights, wanted) >= 0;

	if (lack.filtered) {
		buffer_format(out, "a seccomp filter blocks %s", lack.filtered);
		return;
	}
	if (blames_level)
		buffer_format(out, "kernel.perf_event_paranoid is %" PRId64, rights->paranoid);
	if (rights->in_user_namespace) {
		buffer_format(out, "%sno capability counts in a user namespace",
			      blames_level ? ", and " : "");
	} else if (blames_level && lack.capabilities & MAY_ADMIN &&
		   rights->effective & MAY_PERFMON) {
		buffer_text(out, ", at which CAP_PERFMON isn't enough");
	} else if (rights->is_root && lack.capabilities) {
		buffer_format(out, "%sthis root lacks", blames_level ? ", and " : "");
		add_capabilities(out, lack.capabilities, " CAP_", " and CAP_");
		buffer_text(out, lack.needs_tracefs ? ", and tracefs isn't mounted" : "");
	} else if (rights->is_root) {
		buffer_text(out, "tracefs isn't mounted, and this root may not mount it");
	} else if (!blames_level) {
		buffer_text(out, "that needs root");
		add_capabilities(out, lack.needs_root ? 0 : lack.capabilities, ", or CAP_",
				 " and CAP_");
	}
}

/*
 * A container's usual filter lets a call through if the container has the call's capability. Docker
 * before 23 looks only for CAP_SYS_ADMIN, and Podman's profile until late 2025 wants both.
 */
static uint64_t capabilities_for_filter(const struct rights *rights, uint32_t wanted)
{
	uint64_t own = MAY_PERFMON | (wanted & PRIVILEGE_BPF ? MAY_BPF : 0);

	return (rights->has_perfmon ? own & ~rights->bounding : 0) ?: MAY_ADMIN & ~rights->bounding;
}

static void add_container_options(struct buffer *out, const struct rights *rights, uint32_t wanted)
{
	struct shortfall lack = shortfall_of(rights, wanted);
	/* Another user gets none of the container's capabilities. */
	bool becomes_root = !rights->is_root && (lack.capabilities || lack.needs_root);
	bool leaves_namespace = rights->in_user_namespace && lack.capabilities;
	struct rights then = becomes_root ? rights_of_root(rights) : *rights;

	then.in_user_namespace &= !leaves_namespace;

	struct shortfall rest = shortfall_of(&then, wanted);
	uint64_t for_filter = lack.filtered ? capabilities_for_filter(rights, wanted) : 0;
	uint64_t added = rest.capabilities | for_filter;

	buffer_format(out, "start the container %swith%s%s", leaves_namespace ? "as root, " : "",
		      leaves_namespace ? " --userns host" : "", becomes_root ? " --user root" : "");
	add_capabilities(out, added, " --cap-add ", " --cap-add ");
	if (rest.needs_tracefs && !(added & MAY_ADMIN))
		buffer_text(out, " -v /sys/kernel/tracing:/sys/kernel/tracing");
	if (lack.filtered && !for_filter)
		buffer_format(out,
			      " --security-opt seccomp=unconfined (or a profile that allows %s)",
			      lack.filtered);
	else if (lack.filtered && !((added | rights->bounding) & MAY_ADMIN))
		buffer_text(out, " (older Docker and Podman also want --cap-add SYS_ADMIN)");
}

static void add_unit_settings(struct buffer *out, const struct rights *rights, uint32_t wanted)
{
	struct shortfall lack = shortfall_of(rights, wanted);
	uint64_t capabilities = lack.capabilities | (lack.needs_tracefs ? MAY_ADMIN : 0);

	buffer_format(out, "set in the unit, with systemctl edit:%s%s",
		      rights->in_user_namespace && capabilities ? " PrivateUsers=no," : "",
		      lack.needs_root ? " User=root," : "");
	if (capabilities & ~rights->bounding) {
		add_capabilities(out, capabilities & ~rights->bounding,
				 " CapabilityBoundingSet=CAP_", " CAP_");
		buffer_char(out, ',');
	}
	if (capabilities && !rights->is_root && !lack.needs_root) {
		add_capabilities(out, capabilities, " AmbientCapabilities=CAP_", " CAP_");
		buffer_char(out, ',');
	}
	if (lack.filtered)
		buffer_format(out, " SystemCallFilter=%s,", lack.filtered);
	out->size--;
}

/* The remedy that leaves the machine's settings as they are. */
static void add_way_to_rights(struct buffer *out, const struct rights *rights, uint32_t wanted,
			      const char *again)
{
	struct shortfall lack = shortfall_of(rights, wanted);

	if (rights->launcher == LAUNCHER_SYSTEMD)
		add_unit_settings(out, rights, wanted);
	else if (sudo_is_enough(rights, wanted))
		buffer_format(out, "%s%s", again ? "sudo " : "run as root", again ?: "");
	else if (rights->launcher == LAUNCHER_CONTAINER)
		add_container_options(out, rights, wanted);
	else if (rights->is_root && !lack.capabilities && !lack.filtered)
		buffer_text(out, "have tracefs mounted on /sys/kernel/tracing");
	else
		buffer_format(out, "run pgflt %soutside this %s",
			      (!rights->is_root || rights->in_user_namespace) &&
					      (lack.capabilities || lack.needs_root)
				      ? "as root, "
				      : "",
			      rights->in_user_namespace ? "user namespace" : "sandbox");
}

static const char *before_sysctl(const struct rights *rights)
{
	/* Only a privileged container may write to /proc/sys. */
	if (rights->launcher == LAUNCHER_CONTAINER &&
	    (rights->in_user_namespace || !(rights->bounding & MAY_ADMIN)))
		return "on the host: sudo ";
	return rights->is_root && !rights->in_user_namespace && rights->launcher != LAUNCHER_SYSTEMD
		       ? ""
		       : "sudo ";
}

static struct error *explain_shortfall(const struct rights *rights, uint32_t wanted,
				       const char *again)
{
	AUTO_BUFFER cause = { 0 };
	AUTO_BUFFER way = { 0 };
	int level = level_that_is_enough(rights, wanted);

	add_cause(&cause, rights, wanted);
	add_way_to_rights(&way, rights, wanted, again);

	struct error *error = error_new("%s", buffer_string(&cause));

	if (level < 0)
		return error_remedy(error, "%s", buffer_string(&way));

	bool hides_kernel = level == 2 && (rights->in_user_namespace ||
					   !(with_implied(rights->effective) & MAY_PERFMON));

	return error_remedy(error, "either: %s\nor:     %ssysctl kernel.perf_event_paranoid=%d%s",
			    buffer_string(&way), before_sysctl(rights), level,
			    hides_kernel ? "   (user-mode faults only)" : "");
}

struct error *permission_explain(const struct rights *rights, uint32_t wanted, const char *again)
{
	bool hides_symbols = wanted & PRIVILEGE_KERNEL_SYMBOLS && rights->kptr_restrict > 1;

	if (falls_short(rights, wanted)) {
		struct error *error = explain_shortfall(rights, wanted, again);

		return hides_symbols ? error_remedy(error, "and: %ssysctl kernel.kptr_restrict=1",
						    before_sysctl(rights))
				     : error;
	}
	if (hides_symbols)
		return error_remedy(
			error_new("kernel.kptr_restrict is %" PRId64, rights->kptr_restrict),
			"%ssysctl kernel.kptr_restrict=1", before_sysctl(rights));
	return error_remedy(error_new("a security policy refuses it"),
			    "look for an SELinux, AppArmor or lockdown denial in dmesg");
}

struct error *permission_denied(uint32_t wanted, const char *again)
{
	struct rights rights = rights_read(wanted & PRIVILEGE_BPF);

	return permission_explain(&rights, wanted, again);
}

struct error *permission_denied_to(const struct trace *trace, uint32_t wanted)
{
	return permission_denied(wanted | trace->privileges, trace_string(trace, trace->sudo_line));
}

char *permission_hint(uint32_t wanted)
{
	static const char either[] = "either: ";
	struct error *error = permission_denied(wanted, NULL);
	const char *first =
		error->remedy + (text_starts(error->remedy, either) ? strlen(either) : 0);
	char *hint = string_format("%.*s", (int)strcspn(first, "\n"), first);

	error_free(error);
	return hint;
}
