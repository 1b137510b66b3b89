/*
 * No two blocks begin in the same stretch of SMALLEST_BLOCK bytes, so a table holds the offset of
 * the one that does. It takes no lock, as a fork or a signal may come at any time.
 */
#include "live/allocations/helper/helper.h"

#include <sys/mman.h>

enum { LEAF_SHIFT = 30, LEAF_ENTRIES = (1 << LEAF_SHIFT) / SMALLEST_BLOCK, LEAVES = 1024 };

static struct leaf {
	word key; /* Or 0. */
	uint16_t *offsets; /* Plus one, or 0. */
} leaves[LEAVES];

static inline struct leaf *find_leaf(word address, bool adds)
{
	const word key = (address >> LEAF_SHIFT) + 1;

	for (word i = 0; i < LEAVES; i++) {
		struct leaf *leaf = &leaves[(key + i) % LEAVES];

		if (adds)
			(void)SHARED_REPLACE(leaf->key, 0, key);

		word found = SHARED_LOAD(leaf->key);

		if (found == key || !found)
			return found ? leaf : NULL;
	}
	return NULL;
}

static inline uint16_t *find_entry(const struct leaf *leaf, word address)
{
	uint16_t *offsets = leaf ? SHARED_LOAD(leaf->offsets) : NULL;

	return offsets ? offsets + address / SMALLEST_BLOCK % LEAF_ENTRIES : NULL;
}

bool starts_add(word address)
{
	const size_t size = LEAF_ENTRIES * sizeof(uint16_t);
	struct leaf *leaf = find_leaf(address, true);

	if (leaf && !SHARED_LOAD(leaf->offsets)) {
		uint16_t *offsets = raw_map(size, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

		if (offsets && !SHARED_REPLACE(leaf->offsets, NULL, offsets))
			RAW(SYS_munmap, offsets, size);
	}

	uint16_t *entry = find_entry(leaf, address);

	if (entry)
		SHARED_STORE(*entry, (uint16_t)(address % SMALLEST_BLOCK + 1));
	return entry;
}

bool starts_remove(word address)
{
	uint16_t *entry = find_entry(find_leaf(address, false), address);

	if (!entry || SHARED_LOAD(*entry) != address % SMALLEST_BLOCK + 1)
		return false;
	SHARED_STORE(*entry, 0);
	return true;
}
