#include "symbol/elf/aliases.h"

#include "base/text.h"

#include <ctype.h>

/* As in "je_malloc" and "tc_free". */
enum { LONGEST_LIBRARY_PREFIX = 4 };

/* Of one function's aliases, people know the public one with the fewest underscores. */
static bool is_plainer(const char *name, unsigned rank, const char *other, unsigned other_rank)
{
	size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");

	if (!*name || !*other)
		return *name != '\0';
	if ((rank > RANK_LOCAL) != (other_rank > RANK_LOCAL))
		return rank > other_rank;
	if (underscores != other_underscores)
		return underscores < other_underscores;
	if (rank != other_rank)
		return rank > other_rank;
	return strlen(name) != strlen(other) ? strlen(name) < strlen(other)
					     : strcmp(name, other) < 0;
}

static bool is_perfs_choice(const char *name, unsigned rank, const char *other, unsigned other_rank)
{
	size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");

	if ((rank == RANK_WEAK) != (other_rank == RANK_WEAK))
		return other_rank == RANK_WEAK;
	if ((rank == RANK_GLOBAL) != (other_rank == RANK_GLOBAL))
		return rank == RANK_GLOBAL;
	if (underscores != other_underscores)
		return underscores < other_underscores;
	/* Of equals it takes the first in the table, and they come here last first. */
	return strlen(name) >= strlen(other);
}

const char *aliases_choose(const struct aliases *aliases, bool as_perf)
{
	const struct alias *best = aliases->items;

	for (const struct alias *alias = best + 1; alias < aliases->items + aliases->count; alias++)
		if ((as_perf ? is_perfs_choice : is_plainer)(alias->name, alias->rank, best->name,
							     best->rank))
			best = alias;
	return best->name;
}

/* Libraries give a function a second name that is reserved, weak, traditional or prefixed. */
static bool is_deliberate(const struct alias *alias, const struct aliases *all)
{
	const char *name = alias->name;
	size_t prefix = strcspn(name, "_") + 1;

	if (text_starts(name, "_Z") || text_starts(name, "_R"))
		return false;
	if (text_matches_any("index,rindex,memmove,bcmp", name))
		return true;
	if (alias->rank == RANK_WEAK || alias->rank == RANK_LABEL ||
	    (name[0] == '_' && (name[1] == '_' || isupper((uint8_t)name[1]))))
		return true;
	for (size_t i = 0; i < all->count && prefix <= MIN(strlen(name), LONGEST_LIBRARY_PREFIX);
	     i++)
		if (text_equal(name + prefix, all->items[i].name))
			return true;
	return false;
}

bool aliases_look_folded(const struct aliases *aliases)
{
	for (size_t i = 0; i < aliases->count; i++)
		if (!*aliases->items[i].name || is_deliberate(&aliases->items[i], aliases))
			return false;
	return aliases->count > 1;
}

void aliases_free(struct aliases *aliases)
{
	while (aliases->count)
		free(aliases->items[--aliases->count].name);
}
