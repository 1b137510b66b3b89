#include "findings/command_words.h"

#include "base/reader.h"
#include "base/text.h"

static void read_escape(struct reader *format, struct buffer *word)
{
	struct reader octal = reader_over(format->next, MIN(format->left, 3));
	size_t before = octal.left;

	if (reader_accept(format, 'n')) {
		buffer_char(word, '\n');
	} else if (reader_accept(format, 't')) {
		buffer_char(word, '\t');
	} else if (reader_accept(format, '\\')) {
		buffer_char(word, '\\');
	} else {
		buffer_char(word, (char)reader_digits(&octal, 8));
		reader_skip(format, before - octal.left);
	}
}

static void read_printf(struct reader *line, struct buffer *word)
{
	while (line->left && !reader_accept_text(line, SHELL_PRINTF_CLOSE)) {
		if (reader_accept(line, '\\'))
			read_escape(line, word);
		else if (reader_accept_text(line, "%%"))
			buffer_char(word, '%');
		else
			buffer_char(word, (char)reader_u8(line));
	}
}

static char *read_word(struct reader *line)
{
	struct buffer word = { 0 };

	while (line->left && !reader_accept(line, ' ')) {
		if (reader_accept_text(line, SHELL_PRINTF_OPEN)) {
			read_printf(line, &word);
		} else if (reader_accept_text(line, SHELL_NEWLINE)) {
			buffer_char(&word, '\n');
		} else if (reader_accept(line, '\'')) {
			struct reader quoted = reader_until(line, '\'');

			buffer_add(&word, quoted.next, quoted.left);
		} else {
			reader_accept(line, '\\');
			buffer_char(&word, (char)reader_u8(line));
		}
	}
	return buffer_string(&word);
}

command_words command_words_of(const char *line)
{
	command_words words = { 0 };

	for (struct reader rest = reader_over(line, strlen(line)); rest.left;)
		VECTOR_PUSH(&words, read_word(&rest));
	return words;
}

void command_words_free(command_words *words)
{
	VECTOR_EACH(word, words)
		free(*word);
	VECTOR_FREE(words);
}
