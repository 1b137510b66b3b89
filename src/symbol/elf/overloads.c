/* Demangling all of a large program would take longer than many traces, so few names are. */
#include "symbol/elf/overloads.h"

#include "base/text.h"
#include "symbol/demangle.h"

#if HAVE_ELF
#define SEVERAL_SIGNATURES UINT64_MAX

/* Of the identifiers that a mangled name begins with, such as "5store5Table". */
static uint32_t hash_prefix(const char *symbol)
{
	bool is_nested = symbol[2] == 'N';
	const char *start = symbol + 2 + strspn(symbol + 2, "NZrVKROL");
	uint64_t hash = 0;

	for (struct reader rest = reader_over(start, strlen(start)); !rest.failed;) {
		reader_accept_text(&rest, "St");
		reader_accept(&rest, 'L');

		struct reader word = reader_slice(&rest, reader_digits(&rest, 10));

		if (word.left)
			hash = hash_word(hash + hash_bytes(word.next, word.left));
		/* What follows may be a parameter's type. */
		if (!is_nested)
			break;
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
	AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(symbol, "@"), symbol);
	AUTO_FREE char *text = demangle_text(bare, options);

	return hash_bytes(text, strlen(text)) ?: 1;
}

static void add_signatures(struct overloads *overloads, const struct string_table *strings,
			   uint32_t prefix)
{
	const struct symbol_table *table = &overloads->by_prefix;
	AUTO_BUFFER room = { 0 };

	for (size_t i = symbol_table_count_up_to(table, prefix);
	     i-- && table->entries.items[i].start == prefix;) {
		const char *symbol = string_table_at(strings, table->entries.items[i].name, &room);
		uint64_t name = hash_demangled(symbol, 0);
		uint64_t signature = hash_demangled(symbol, DEMANGLE_PARAMETERS);
		uint64_t known = map_get(&overloads->signatures, name);

		map_set(&overloads->signatures, name,
			known && known != signature ? SEVERAL_SIGNATURES : signature);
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
	return map_get(&overloads->signatures, hash_demangled(symbol, 0)) == SEVERAL_SIGNATURES;
}

void overloads_free(struct overloads *overloads)
{
	symbol_table_free(&overloads->by_prefix);
	map_free(&overloads->seen_prefixes);
	map_free(&overloads->signatures);
}
#endif
