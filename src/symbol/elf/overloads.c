/* Demangling all of a large program would take longer than many traces, so few names are. */
#include "symbol/elf/overloads.h"

#include "base/text.h"
#include "symbol/demangle.h"

#include <ctype.h>

#if HAVE_ELF
#define SEVERAL_SIGNATURES UINT64_MAX

/* Of the identifiers that a mangled name begins with, such as "5store5Table". */
static uint32_t hash_prefix(const char *symbol)
{
	const char *next = symbol + 2;
	uint64_t hash = 0;

	while (isupper((uint8_t)*next) && *next != 'S')
		next++;
	next += next[0] == 'S' && next[1] == 't' ? 2 : 0;
	while (isdigit((uint8_t)*next)) {
		size_t length = 0;

		for (; isdigit((uint8_t)*next); next++)
			length = length * 10 + (size_t)(*next - '0');
		length = strnlen(next, length);
		hash = hash * 31 + hash_bytes(next, length);
		/* Unless the name is nested, what follows may be a parameter's type. */
		if (symbol[2] != 'N')
			break;
		next += length;
		next += *next == 'L';
	}
	return (uint32_t)hash;
}

static void index_symbol(void *by_prefix, const struct symbol_entry *entry, const char *symbol)
{
	if (text_starts(symbol, "_Z"))
		symbol_table_add(by_prefix, hash_prefix(symbol), 0, entry->name, 0);
}

static uint64_t hash_demangled(const char *symbol, unsigned options)
{
	AUTO_FREE char *bare = strchr(symbol, '@')
				       ? string_format("%.*s", (int)strcspn(symbol, "@"), symbol)
				       : NULL;
	AUTO_FREE char *text = demangle_text(bare ?: symbol, options);

	return hash_bytes(text, strlen(text));
}

static void add_signatures(struct overloads *overloads, const struct string_table *strings,
			   uint32_t prefix)
{
	const struct symbol_table *table = &overloads->by_prefix;
	AUTO_BUFFER room = { 0 };

	for (size_t i = symbol_table_count_up_to(table, prefix);
	     i-- && table->entries.items[i].start == prefix;) {
		uint32_t place = table->entries.items[i].name;
		const char *symbol = string_table_at(strings, place, &room);
		uint64_t name = hash_demangled(symbol, 0);
		uint64_t first = map_get(&overloads->first_symbols, name);

		if (!first) {
			map_set(&overloads->first_symbols, name, place);
		} else if (first != SEVERAL_SIGNATURES) {
			uint64_t signature = hash_demangled(symbol, DEMANGLE_PARAMETERS);

			symbol = string_table_at(strings, (uint32_t)first, &room);
			if (signature != hash_demangled(symbol, DEMANGLE_PARAMETERS))
				map_set(&overloads->first_symbols, name, SEVERAL_SIGNATURES);
		}
	}
}

bool overloads_include(struct overloads *overloads, const struct string_table *strings,
		       const struct symbol_table *functions, const char *symbol)
{
	if (!HAVE_DEMANGLE || !text_starts(symbol, "_Z"))
		return false;
	if (!overloads->is_indexed) {
		string_table_each(strings, functions, index_symbol, &overloads->by_prefix);
		symbol_table_sort(&overloads->by_prefix);
		overloads->is_indexed = true;
	}

	uint32_t prefix = hash_prefix(symbol);

	if (!map_get(&overloads->seen_prefixes, prefix))
		add_signatures(overloads, strings, prefix);
	map_set(&overloads->seen_prefixes, prefix, true);
	return map_get(&overloads->first_symbols, hash_demangled(symbol, 0)) == SEVERAL_SIGNATURES;
}

void overloads_free(struct overloads *overloads)
{
	symbol_table_free(&overloads->by_prefix);
	map_free(&overloads->seen_prefixes);
	map_free(&overloads->first_symbols);
}
#endif
