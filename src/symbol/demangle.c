#include "symbol/demangle.h"

#include "base/text.h"
#include "symbol/function_name.h"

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

static bool try_languages(const char *symbol, unsigned options, struct demangled *out)
{
	const int style = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;

	if (setjmp(out->too_long))
		return false;
	/* Rust first, because its older names are valid C++ too. */
	out->size = 0;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, out))
		return true;
	out->size = 0;
	if (options & DEMANGLE_PARAMETERS &&
	    cplus_demangle_v3_callback(symbol, style | DMGL_PARAMS | DMGL_RET_DROP, append, out))
		return true;
	out->size = 0;
	return cplus_demangle_v3_callback(symbol, style, append, out);
}

char *demangle_text(const char *symbol, unsigned options)
{
	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') ||
	    strlen(symbol) > MAX_MANGLED)
		return string_copy(symbol);

	/* Rust's older names write "::" as two dots. */
	size_t length =
		strstr(symbol, "..") ? function_name_uncloned(symbol) : strcspn(symbol, ".");
	const char *suffix = symbol + length;
	AUTO_FREE char *whole = *suffix ? string_format("%.*s", (int)length, symbol) : NULL;
	bool is_piece = strstr(suffix, ".cold") || strstr(suffix, ".part.");
	struct demangled out;

	if (!try_languages(whole ?: symbol, options, &out) && !try_languages(symbol, 0, &out))
		return string_copy(symbol);
	return string_format("%.*s%s", (int)out.size, out.text,
			     options & DEMANGLE_PIECE && is_piece ? suffix : "");
}
#else
char *demangle_text(const char *symbol, unsigned options)
{
	return string_copy(symbol);
}
#endif

string_id demangle(struct strings *strings, const char *symbol)
{
	AUTO_FREE char *text = demangle_text(symbol, 0);

	return strings_add_passing(strings, text);
}
