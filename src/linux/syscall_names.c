#include "linux/syscall_names.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "header_names.h"

#include <asm/unistd.h>
#include <fnmatch.h>

static const struct named_number own_calls[] = { SYSCALL_NAMES{ 0 } };

/* Programs of the other word size. */
static const struct named_number other_calls[] = {
#if defined(__x86_64__)
	I386_SYSCALL_NAMES
#elif defined(__aarch64__)
	/* arm64's headers lack the 32-bit numbers, so only the calls on memory are known. */
	{ 45, "brk" },
	{ 91, "munmap" },
	{ 125, "mprotect" },
	{ 144, "msync" },
	{ 150, "mlock" },
	{ 151, "munlock" },
	{ 152, "mlockall" },
	{ 153, "munlockall" },
	{ 163, "mremap" },
	{ 192, "mmap2" },
	{ 220, "madvise" },
	{ 305, "shmat" },
	{ 306, "shmdt" },
#endif
	{ 0 }
};

const char *name_of_number(const struct named_number *table, uint64_t number)
{
	while (table->name && table->number != number)
		table++;
	return table->name;
}

const struct named_number *syscall_table(bool is_32_bit)
{
	return is_32_bit == (sizeof(long) == sizeof(uint32_t)) ? own_calls : other_calls;
}

bool syscall_is_chosen(const char *choice, const char *name)
{
	bool inverted = choice[0] == '!';

	return text_matches_any(choice + inverted, name) != inverted;
}

static struct error *check_word(const char *word)
{
	struct suggestion suggestion = { .typed = word };

	/* A call that is newer than the headers goes by its number. */
	if (fnmatch("syscall_[0-9]*", word, 0) == 0)
		return NULL;
	for (int is_32_bit = 0; is_32_bit <= 1; is_32_bit++) {
		for (const struct named_number *call = syscall_table(is_32_bit); call->name;
		     call++) {
			if (fnmatch(word, call->name, 0) == 0)
				return NULL;
			suggestion_consider(&suggestion, call->name);
		}
	}

	struct error *error = error_new("-e: no syscall is called '%s'", word);

	if (word[0] == '!')
		return error_remedy(error, "put one ! before the whole list: -e '!read,write'");
	if (strchr(word, ':') || strstr(word, "faults"))
		return error_remedy(error,
				    "-e takes syscalls alone; choose faults with -F or --filter");
	return suggestion.best
		       ? error_remedy(error, "did you mean %s?", suggestion.best)
		       : error_remedy(error, "give names or patterns: -e 'mmap,*brk,read*'");
}

struct error *syscall_check_choice(const char *choice)
{
	AUTO_FREE char *words = string_copy(choice + (choice[0] == '!'));

	for (char *rest = words; rest;)
		TRY(check_word(strsep(&rest, ",")));
	return NULL;
}
