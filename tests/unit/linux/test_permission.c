/* The advice for machines that no guest can show. tests/vm/test_remedies.py follows the rest. */
#include "base/text.h"
#include "linux/permission.h"
#include "unit.h"

#define ALL (MAY_PTRACE | MAY_ADMIN | MAY_SYSLOG | MAY_PERFMON | MAY_BPF)
#define USER .bounding = ALL, .has_perfmon = true
#define ROOT_WITH(held) .is_root = true, .effective = (held), .bounding = (held)
#define CONTAINER .launcher = LAUNCHER_CONTAINER
#define SERVICE .launcher = LAUNCHER_SYSTEMD
#define FILTERED .perf_filtered = "perf_event_open"
#define LEVEL "sysctl kernel.perf_event_paranoid="

static void the_remedy_fits_the_machine(void **state)
{
	static const struct {
		const char *name;
		uint64_t wanted;
		struct rights rights;
		const char *cause;
		const char *remedy;
	} rows[] = {
		{ "Ubuntu's 4",
		  0,
		  { USER, .paranoid = 4, .level_bars_all = true },
		  "kernel.perf_event_paranoid is 4",
		  "either: sudo again\nor:     sudo " LEVEL "2   (user-mode faults only)" },
		{ "a user with CAP_PERFMON at Debian's 3",
		  PRIVILEGE_WHOLE_CPUS,
		  { USER, .effective = MAY_PERFMON, .paranoid = 3, .level_bars_all = true },
		  "kernel.perf_event_paranoid is 3, at which CAP_PERFMON isn't enough",
		  "either: sudo again\nor:     sudo " LEVEL "2" },
		{ "mainline's 3 is 2",
		  PRIVILEGE_KERNEL_MODE,
		  { ROOT_WITH(0), CONTAINER, .has_perfmon = true, .paranoid = 3 },
		  "kernel.perf_event_paranoid is 3, and this root lacks CAP_PERFMON",
		  "either: start the container with --cap-add PERFMON\n"
		  "or:     on the host: sudo " LEVEL "1" },
		{ "before Linux 5.8",
		  PRIVILEGE_WHOLE_CPUS,
		  { ROOT_WITH(0), CONTAINER, .paranoid = 2 },
		  "kernel.perf_event_paranoid is 2, and this root lacks CAP_SYS_ADMIN",
		  "either: start the container with --cap-add SYS_ADMIN\n"
		  "or:     on the host: sudo " LEVEL "0" },
		{ "a filter before Linux 5.8",
		  0,
		  { ROOT_WITH(0), CONTAINER, FILTERED, .paranoid = 2 },
		  "a seccomp filter blocks perf_event_open",
		  "start the container with --cap-add SYS_ADMIN" },
		{ "a filter of unknown age",
		  0,
		  { ROOT_WITH(0), CONTAINER, FILTERED, .has_perfmon = true, .paranoid = 2 },
		  "a seccomp filter blocks perf_event_open",
		  "start the container with --cap-add PERFMON (older Docker and Podman also want "
		  "--cap-add SYS_ADMIN)" },
		{ "a rootless container",
		  PRIVILEGE_WHOLE_CPUS,
		  { ROOT_WITH(0), CONTAINER, .in_user_namespace = true, .has_perfmon = true,
		    .paranoid = 2 },
		  "kernel.perf_event_paranoid is 2, and no capability counts in a user namespace",
		  "either: start the container as root, with --userns host --cap-add PERFMON\n"
		  "or:     on the host: sudo " LEVEL "0" },
		{ "sudo can't leave a filter",
		  0,
		  { USER, FILTERED, .paranoid = 2 },
		  "a seccomp filter blocks perf_event_open",
		  "run pgflt outside this sandbox" },
		{ "sudo can't work",
		  PRIVILEGE_OTHER_USERS,
		  { USER, .no_new_privileges = true, .paranoid = 2 },
		  "that needs root, or CAP_SYS_PTRACE",
		  "run pgflt as root, outside this sandbox" },
		{ "a user's service",
		  PRIVILEGE_BPF,
		  { SERVICE, .bounding = MAY_PERFMON, .has_perfmon = true, .paranoid = 2 },
		  "that needs root, or CAP_BPF and CAP_PERFMON",
		  "set in the unit, with systemctl edit: CapabilityBoundingSet=CAP_BPF, "
		  "AmbientCapabilities=CAP_BPF CAP_PERFMON" },
		{ "a service's filter",
		  PRIVILEGE_BPF,
		  { ROOT_WITH(ALL), SERVICE, .has_perfmon = true, .bpf_filtered = "bpf" },
		  "a seccomp filter blocks bpf",
		  "set in the unit, with systemctl edit: SystemCallFilter=bpf" },
		{ "symbols hidden from all",
		  PRIVILEGE_KERNEL_SYMBOLS,
		  { USER, .kptr_restrict = 2 },
		  "that needs root, or CAP_SYSLOG",
		  "sudo again\nand: sudo sysctl kernel.kptr_restrict=1" },
		{ "nothing is lacking",
		  PRIVILEGE_WHOLE_CPUS,
		  { ROOT_WITH(ALL), .has_perfmon = true, .paranoid = 3 },
		  "a security policy refuses it",
		  "look for an SELinux, AppArmor or lockdown denial in dmesg" },
	};

	ROWS_EACH(row, rows) {
		struct error *error =
			permission_explain(&row->rights, (uint32_t)row->wanted, "again");

		if (!text_equal(error->message, row->cause) ||
		    !text_equal(error->remedy, row->remedy))
			fail_msg("%s: %s\n%s", row->name, error->message, error->remedy);
		error_free(error);
	}
}

static struct rights random_rights(uint64_t *seed)
{
	struct rights rights = { 0 };

	rights.has_perfmon = random_below(seed, 4);
	rights.bounding = random_below(seed, UINT64_MAX) &
			  (rights.has_perfmon ? ALL : ALL & ~(MAY_PERFMON | MAY_BPF));
	rights.is_root = random_below(seed, 2);
	rights.effective =
		rights.bounding & (rights.is_root ? ALL : random_below(seed, UINT64_MAX));
	rights.paranoid = (int64_t)random_below(seed, 6) - 1;
	rights.level_bars_all = rights.paranoid > 2 && random_below(seed, 2);
	rights.launcher = (enum launcher)random_below(seed, 3);
	rights.perf_filtered = random_below(seed, 3) ? NULL : "perf_event_open";
	rights.in_user_namespace = !random_below(seed, 4);
	rights.no_new_privileges = !random_below(seed, 4);
	rights.tracefs_is_mounted = random_below(seed, 2);
	return rights;
}

static void no_remedy_is_empty_or_done_already(void **state)
{
	uint64_t seed = 0;

	for (int i = 0; i < 20000; i++) {
		struct rights rights = random_rights(&seed);
		uint32_t wanted = (uint32_t)random_below(&seed, 64);
		bool is_filtered = rights.perf_filtered && wanted != PRIVILEGE_KERNEL_SYMBOLS;
		struct error *error = permission_explain(&rights, wanted, "again");
		const char *remedy = error->remedy;
		const char *level = strstr(remedy, LEVEL);

		assert_false(strstr(remedy, "sudo again") && (rights.is_root || is_filtered));
		assert_false(strstr(remedy, "cap-add SYS_ADMIN") && rights.bounding & MAY_ADMIN);
		assert_false(strstr(remedy, "cap-add PERFMON") && rights.bounding & MAY_PERFMON);
		assert_false(strstr(remedy, "PERFMON") && !rights.has_perfmon);
		assert_false(level && level[strlen(LEVEL)] - '0' >= rights.paranoid);
		assert_false(text_ends(remedy, " with") || strstr(remedy, " with\n"));
		assert_false(text_ends(remedy, " edit") || strstr(remedy, " edit\n"));
		error_free(error);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_remedy_fits_the_machine),
		cmocka_unit_test(no_remedy_is_empty_or_done_already),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
