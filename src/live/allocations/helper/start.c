/* The constructor, which glibc runs before any other, and what the compiler expects to exist. */
#include "live/allocations/helper/objects.h"

/* Every sanitizer that has an allocator has this. */
IMPORTED size_t __sanitizer_get_allocated_size(const void *block);

struct preload preload;

static void erase(char *text)
{
	while (*text)
		*text++ = 0;
}

/* Some runtimes find the auxiliary vector after the environment, so the gap becomes an entry. */
static void remove_two(char **entries)
{
	erase(entries[0]);
	erase(entries[1]);
	for (; (entries[0] = entries[2]); entries++)
		continue;
	entries[1] = (char *)AT_IGNORE;
}

/* AddressSanitizer won't run behind another library, but it passes over one with no name. */
static void give_up_name(void)
{
	for (struct link_map *link = objects_first(); link; link = link->l_next)
		if (raw_equal(link->l_name, preload.library))
			link->l_name[0] = 0;
}

/* musl passes no arguments, but unlike glibc has set `environ` by now. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
	char **entry = &__environ && __environ ? __environ : environment;

	while (*entry && !raw_after(*entry, PRELOAD_VARIABLE))
		entry++;
	if (!entry[0] || !entry[1])
		return;

	bool is_open = sender_open(raw_after(*entry, PRELOAD_VARIABLE));

	remove_two(entry);
	if (__sanitizer_get_allocated_size) {
		give_up_name();
		if (is_open) {
			send_start(REACH_SANITIZED);
			sender_close();
		}
	} else if (is_open) {
		enum allocation_reach reach = redirect_entry_points();

		sender_prepare();
		send_start(reach);
	}
}

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memset(void *to, int byte, size_t size);

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
	struct __attribute__((may_alias, packed)) piece {
		uint64_t words[2];
	};
	char *next = to;
	const char *source = from;

	for (; size >= sizeof(struct piece); size -= sizeof(struct piece)) {
		((struct piece *)next)->words[0] = ((const struct piece *)source)->words[0];
		((struct piece *)next)->words[1] = ((const struct piece *)source)->words[1];
		next += sizeof(struct piece);
		source += sizeof(struct piece);
	}
	while (size--)
		*next++ = *source++;
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	for (volatile char *next = to; size--;)
		*next++ = (char)byte;
	return to;
}

#ifdef __arm__
/* The unwind tables name these only to have them linked in. The unwinder calls its own. */
const char __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1;
#endif
