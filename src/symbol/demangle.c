#include "symbol/demangle.h"

#include "base/text.h"

#if HAVE_DEMANGLE
#include <setjmp.h>
#include <stdbool.h>

/* Stops libiberty.h from declaring basename in another way than glibc does. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* The demangler's stack grows with its input, and its output can grow exponentially. */
enum { MAX_MANGLED = 4096, MAX_DEMANGLED = 16384 };

struct demangled {
	char text[MAX_DEMANGLED];
	size_t size;
	jmp_buf too_long;
};

static void append(const char *text, size_t size, void *context)
{
	struct demangled *out = context;

	if (size > sizeof(out->text) - out->size)
		longjmp(out->too_long, 1);
	if (size) /* Rust's demangler gives NULL for an empty name. */
		memcpy(out->text + out->size, text, size);
	out->size += size;
}

static bool try_languages(const char *symbol, struct demangled *out)
{
	if (setjmp(out->too_long))
		return false;
	/* Rust first, because its older names are valid C++ too. */
	out->size = 0;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, out))
		return true;
	out->size = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, out);
}

string_id demangle(struct strings *strings, const char *symbol)
{
	struct demangled out;

	if (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R') &&
	    strlen(symbol) <= MAX_MANGLED && try_languages(symbol, &out))
		return strings_add_bytes(strings, out.text, out.size);
	return strings_add(strings, symbol);
}
#else
string_id demangle(struct strings *strings, const char *symbol)
{
	return strings_add(strings, symbol);
}
#endif

string_id demangle_with_part(struct strings *strings, const char *symbol)
{
	string_id name = demangle(strings, symbol);
	const char *plain = strings_get(strings, name);
	bool has_piece = strstr(symbol, ".cold") || strstr(symbol, ".part.");

	/* Rust's older names write "::" as two dots. */
	if (!has_piece || text_equal(plain, symbol) || strstr(symbol, ".."))
		return name;

	AUTO_FREE char *whole = string_format("%s%s", plain, strchr(symbol, '.'));

	return strings_add(strings, whole);
}
