#include "symbol/function_name.h"

#include "base/text.h"

static bool ends_with(const char *name, size_t length, const char *end)
{
	return length >= strlen(end) && memcmp(name + length - strlen(end), end, strlen(end)) == 0;
}

static bool is_clone_word(const char *word, size_t length)
{
	/* GCC's, then LLVM's. */
	static const char *const words[] = {
		"constprop", "isra", "part",   "cold", "lto_priv",    "localalias", "clone",
		"_omp_fn",   "llvm", "__uniq", "cfi",  "specialized", "__part",	    "argprom",
	};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (length == strlen(words[i]) && ends_with(word, length, words[i]))
			return true;
	return length && strspn(word, "0123456789") >= length;
}

size_t function_name_uncloned(const char *name)
{
	size_t length = strlen(name);

	for (const char *dot; (dot = memrchr(name, '.', length)) && dot > name &&
			      is_clone_word(dot + 1, length - (size_t)(dot + 1 - name));)
		length = (size_t)(dot - name);
	return length;
}

size_t function_name_plain(const char *name)
{
	static const char *const qualifiers[] = { " &&", " &", " volatile", " const" };
	size_t uncloned = function_name_uncloned(name), length = uncloned, depth = 0;

	for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
		if (ends_with(name, length, qualifiers[i]))
			length -= strlen(qualifiers[i]);
	if (!ends_with(name, length, ")"))
		return uncloned;
	do {
		length--;
		depth += name[length] == ')';
		depth -= name[length] == '(';
	} while (length && depth);
	return length && !ends_with(name, length, "operator") ? length : uncloned;
}

bool function_name_is_shared(const char *name)
{
	return text_ends(name, SHARED_MARK);
}

char *function_name_next(const char **rest)
{
	const char *name = *rest;

	*rest = NULL;
	if (!name || !function_name_is_shared(name))
		return name ? string_copy(name) : NULL;

	const char *separator = strstr(name, SHARED_SEPARATOR);
	size_t length = separator ? (size_t)(separator - name) : strlen(name) - strlen(SHARED_MARK);

	if (separator)
		*rest = separator + strlen(SHARED_SEPARATOR);
	return string_format("%.*s", (int)length, name);
}
