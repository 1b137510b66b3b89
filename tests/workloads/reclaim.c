/* reclaim PID: has the kernel reclaim that process's program, as it would under memory pressure. */
#include "pages.h"

#include <sys/syscall.h>
#include <sys/uio.h>

int main(int argc, char **argv)
{
	char path[64], program[4096] = "", line[4200];
	unsigned long start, end;

	MUST(argc == 2);
	snprintf(path, sizeof(path), "/proc/%s/exe", argv[1]);
	MUST(readlink(path, program, sizeof(program) - 1) > 0);
	snprintf(path, sizeof(path), "/proc/%s/maps", argv[1]);

	FILE *maps = fopen(path, "r");
	int process = (int)syscall(SYS_pidfd_open, atoi(argv[1]), 0);

	MUST(maps && process >= 0);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, program) && sscanf(line, "%lx-%lx", &start, &end) == 2)
			MUST(syscall(SYS_process_madvise, process,
				     &(struct iovec){ (void *)start, end - start }, 1, MADV_PAGEOUT,
				     0) >= 0);
	return 0;
}
