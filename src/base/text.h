/* Names come from the traced program and may hold any bytes. These escape them for each format. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* The length of the well-formed UTF-8 character at `text`, or 0. */
size_t utf8_length(const char *text);
/* The code point of that character. */
uint32_t utf8_code(const char *text, size_t length);
/* Its length, or 0 if it is malformed or a control. Those that reorder or hide text are controls.
 */
size_t printable_length(const char *text);
/* Control characters and bytes that aren't UTF-8 become \xNN. */
void text_printable(struct buffer *out, const char *text);
/* A quoted JSON string, or null for NULL. Bytes that aren't UTF-8 become the text \xNN. */
void text_json(struct buffer *out, const char *text);
/* A printable CSV cell, quoted if need be. An apostrophe defuses what would be a formula. */
void text_csv(struct buffer *out, const char *text);

/* What text_shell puts round a word that isn't printable, and for each newline that ends one. */
#define SHELL_PRINTF_OPEN "\"$(printf '"
#define SHELL_PRINTF_CLOSE "')\""
#define SHELL_NEWLINE "\"${IFS#??}\""

/* One word of a command for any POSIX shell. It is printable, so it can be shown and pasted. */
void text_shell(struct buffer *out, const char *text);
/* A NULL-terminated list of words as such a command. The caller frees it. */
char *text_command_line(char *const *words);

/* A copy in lower case. The caller frees it. */
char *text_lower_case(const char *text);

/* Whether any of the shell patterns, which are joined by commas, matches the whole text. */
bool text_matches_any(const char *patterns, const char *text);

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool text_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && text_equal(text + length - strlen(suffix), suffix);
}

/* A path's length without the slashes that a shell leaves after a folder's name. */
static inline size_t text_path_length(const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	return length;
}

/* What follows the last slash. */
static inline const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
