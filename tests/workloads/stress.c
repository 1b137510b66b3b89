/*
 * stress processes|mappings|reuse COUNT [wait]
 *   processes: COUNT children in turn, each with 3 faults in `short_life`.
 *   mappings:  COUNT mappings that can't merge, each with 1 fault in `own_mapping`.
 *   reuse:     COUNT children in turn under one pid, which needs root. The odd ones map a file
 * where the even ones map anonymous memory, and each has 1 fault in `same_place`.
 */
#include "pages.h"

#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

WRITER(short_life)
WRITER(own_mapping)
READER(same_place)

static void run_processes(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			short_life(fresh_pages(3), 3, PAGE);
			_exit(0);
		}
		MUST(child > 0 && waitpid(child, NULL, 0) == child);
	}
}

static void run_mappings(size_t count)
{
	char *start = map_pages(count, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (size_t i = 0; i < count; i++) {
		MUST(mprotect(start + i * PAGE, PAGE,
			      i % 2 ? PROT_WRITE : PROT_READ | PROT_WRITE) == 0);
		own_mapping(start + i * PAGE, 1, PAGE);
	}
}

static void run_reuse(size_t count)
{
	char *place = map_pages(1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	int file = open("/etc/passwd", O_RDONLY);
	pid_t pid = 0;

	for (size_t i = 0; i < count; i++) {
		struct clone_args how = { .exit_signal = SIGCHLD,
					  .set_tid = i ? (uintptr_t)&pid : 0,
					  .set_tid_size = i > 0 };

		pid = (pid_t)syscall(SYS_clone3, &how, sizeof(how));
		if (pid == 0) {
			MUST(i % 2 == 0 || mmap(place, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED,
						file, 0) == place);
			same_place(place, 1, PAGE);
			_exit(0);
		}
		MUST(pid > 0 && waitpid(pid, NULL, 0) == pid);
	}
}

int main(int argc, char **argv)
{
	MUST(argc >= 3);

	size_t count = strtoul(argv[2], NULL, 10);

	if (argc > 3)
		await_tracer();
	if (strcmp(argv[1], "processes") == 0)
		run_processes(count);
	else if (strcmp(argv[1], "mappings") == 0)
		run_mappings(count);
	else
		run_reuse(count);
	return 0;
}
