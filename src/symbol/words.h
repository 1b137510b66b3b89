/* Splits the lines of a list of symbols, whose copies may have gained or changed their blanks. */
#pragma once

#include "base/reader.h"

static inline bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

static inline void skip_blanks(struct reader *line)
{
	while (line->left && is_blank(*line->next))
		reader_skip(line, 1);
}

/* Consumes the blanks on both sides. */
static inline struct reader next_word(struct reader *line)
{
	size_t length = 0;

	skip_blanks(line);
	while (length < line->left && !is_blank(line->next[length]))
		length++;

	struct reader word = reader_slice(line, length);

	skip_blanks(line);
	return word;
}
