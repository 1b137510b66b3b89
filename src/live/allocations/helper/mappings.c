/*
 * Stands in for mmap and its kin. An allocator's own mappings get no name, which would pass to
 * every block in them. A range is given up before the call, as another thread may get it at once.
 */
#include "live/allocations/helper/helper.h"

#include <sys/mman.h>

#define IS_ALLOCATORS() is_allocators_code((word)__builtin_return_address(0))

enum { KEEPS_OLD = 4 }; /* MREMAP_DONTUNMAP */

static word whole_pages(word size)
{
	return (size + page_size - 1) & -page_size;
}

static void give_up(word address, word size)
{
	if (!(address & (page_size - 1)) && size)
		send_step(ALLOCATION_UNMAP, address, whole_pages(size), 0);
}

static void give_up_remapped(word address, word old_size, word new_size, word flags)
{
	if (flags & MREMAP_MAYMOVE && !(flags & KEEPS_OLD))
		give_up(address, old_size);
	else if (whole_pages(new_size) < old_size)
		give_up(address + whole_pages(new_size), old_size - whole_pages(new_size));
}

static word name_mapping(word address, word size)
{
	const word mark = (word)&address;

	if (address != (word)MAP_FAILED && send_call(0, size, mark))
		send_step(ALLOCATION_RETURN, address, whole_pages(size), mark);
	return address;
}

STAND_IN(mmap)
{
	word address = CALL_ORIGINAL(ENTRY_mmap);

	return IS_ALLOCATORS() ? address : name_mapping(address, b);
}

STAND_IN(mmap64)
{
	word address = CALL_ORIGINAL(ENTRY_mmap64);

	return IS_ALLOCATORS() ? address : name_mapping(address, b);
}

STAND_IN(mremap)
{
	if (IS_ALLOCATORS())
		return CALL_ORIGINAL(ENTRY_mremap);
	give_up_remapped(a, b, c, d);
	return name_mapping(CALL_ORIGINAL(ENTRY_mremap), c);
}

STAND_IN(munmap)
{
	if (!IS_ALLOCATORS())
		give_up(a, b);
	return CALL_ORIGINAL(ENTRY_munmap);
}

STAND_IN(syscall)
{
	if (a == SYS_munmap || (a == RAW_MMAP && e & MAP_FIXED))
		give_up(b, c);
	else if (a == SYS_mremap)
		give_up_remapped(b, c, d, e);
	sandbox_note_call(a, b, c, d);
	return CALL_ORIGINAL(ENTRY_syscall);
}
