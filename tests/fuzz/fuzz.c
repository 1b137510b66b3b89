#include "fuzz.h"

#include "base/file.h"
#include "cli/messages.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

/* src/cli/main.c, built under this name. */
int pgflt_main(int argc, char **argv);

struct reader fuzz_part(struct reader *input, const char *separator)
{
	size_t length = strlen(separator);
	const uint8_t *end =
		input->left ? memmem(input->next, input->left, separator, length) : NULL;
	struct reader part = reader_slice(input, end ? (size_t)(end - input->next) : input->left);

	reader_skip(input, end ? length : 0);
	return part;
}

bool fuzz_succeeded(struct error *error)
{
	bool succeeded = !error;

	FUZZ_ASSERT(!error || *error->message);
	error_free(error);
	return succeeded;
}

void fuzz_write(const char *name, struct reader contents)
{
	AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	FUZZ_ASSERT(fd >= 0 &&
		    fuzz_succeeded(file_write_all(fd, name, contents.next, contents.left)));
}

bool fuzz_run(const char *command_line)
{
	enum { MAX_WORDS = 32 };
	AUTO_FREE char *line = string_format("pgflt %s", command_line);
	char *words[MAX_WORDS + 1] = { 0 };
	int count = 0;

	for (char *rest = line; rest && count < MAX_WORDS;)
		words[count++] = strsep(&rest, " ");
	return pgflt_main(count, words) != STATUS_OWN_FAILURE;
}

bool fuzz_run_reader(uint8_t choice, const char *path)
{
	/* Kept cases choose by position, so add only at the end, and raise READERS in seeds.py. */
	static const char *const readers[] = {
		"trace -S -g --syscalls",
		"trace --format jsonl -g --source",
		"trace --format csv --max-stack 2 -g --filter refault||stack~*a*",
		"report",
		"report --format json --by function,variable,region,kind",
		"report --tree callers",
		"report --startup",
		"report --mem-mode",
		"report --interval 1s",
		"script --show-mmap-events",
		"check --max faults=10,stall=1ms --thread *",
		"record -o copy",
		"doctor",
		"prefetch -o list",
		"metrics --textfile -",
		"top --batch",
		"export --format html",
		"export --format svg",
		"export --format pprof",
		"export --format trace-json",
		"export --format ctf -o ctf",
	};
	size_t index = choice % 32U;
	AUTO_FREE char *line = index < COUNT_OF(readers)
				       ? string_format("%s -i %s", readers[index], path)
				       : string_format("diff %s %s", path, path);

	return fuzz_run(line);
}

struct trace *fuzz_trace(void)
{
	struct trace *trace = trace_create(&(struct needs){ 0 });

	trace->names = names_create(trace, &(struct names_options){ .symfs = "." });
	return trace;
}

void fuzz_trace_destroy(struct trace *trace)
{
	names_destroy(trace->names);
	trace_destroy(trace);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

/* The lowest free descriptors, as a set of bits. LeakSanitizer doesn't watch those. */
static uint64_t free_descriptors(void)
{
	uint64_t unused = 0;

	for (int fd = 0; fd < 16; fd++)
		unused |= (uint64_t)(fcntl(fd, F_GETFD) < 0) << fd;
	return unused;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *folder = string_format("%s/pgflt-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	AUTO_CLOSE int before = open(".", O_PATH | O_CLOEXEC);
	uint64_t descriptors = free_descriptors();

	unsetenv("DEBUGINFOD_URLS");
	FUZZ_ASSERT(mkdtemp(folder) && chdir(folder) == 0);

	bool accepted = fuzz_input(reader_over(bytes, size));

	/* A seed that is refused would leave the fuzzer at the parser's door. */
	FUZZ_ASSERT(accepted || !getenv("PGFLT_FUZZ_SEEDS"));
	FUZZ_ASSERT(free_descriptors() == descriptors);
	FUZZ_ASSERT(fchdir(before) == 0 &&
		    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
	return 0;
}
