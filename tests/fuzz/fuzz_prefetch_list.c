/* A prefetch list. One that parses must print as a list that parses to the same. */
#include "cmd/prefetch/list.h"
#include "fuzz.h"

static struct error *print_entry(void *printed, const struct prefetch_file *file)
{
	if (file->ranges.count)
		prefetch_file_print(file, printed);
	return NULL;
}

static bool reprint(const char *name, struct reader text, struct buffer *printed)
{
	struct input *input;

	fuzz_write(name, text);
	prefetch_list_print_heading(NULL, printed);
	FUZZ_ASSERT(fuzz_succeeded(input_open(name, &input)));

	bool parsed = fuzz_succeeded(
		prefetch_list_read(input, "/", (struct prefetch_sink){ print_entry, printed }));

	input_close(input);
	return parsed;
}

bool fuzz_input(struct reader input)
{
	AUTO_BUFFER once = { 0 };
	AUTO_BUFFER twice = { 0 };

	if (!reprint("first", input, &once))
		return false;
	FUZZ_ASSERT(reprint("second", reader_over(once.bytes, once.size), &twice));
	FUZZ_ASSERT(strcmp(buffer_string(&once), buffer_string(&twice)) == 0);
	return true;
}
