#include "live/tracepoints/syscall_filter.h"

static int by_number(const void *a, const void *b)
{
	return COMPARE(((const struct syscall_term *)a)->number,
		       ((const struct syscall_term *)b)->number);
}

/* The kernel tests one comparison after another, so halving the terms spares most of them. */
static void add_terms(struct buffer *text, const struct syscall_term *terms, size_t count)
{
	enum { FEWEST_TO_HALVE = 4 };
	size_t half = count / 2;

	if (count >= FEWEST_TO_HALVE) {
		buffer_format(text, "(id <= %u && (", terms[half - 1].number);
		add_terms(text, terms, half);
		buffer_format(text, ")) || (id >= %u && (", terms[half].number);
		add_terms(text, terms + half, count - half);
		buffer_text(text, "))");
		return;
	}
	for (const struct syscall_term *term = terms; term < terms + count; term++) {
		buffer_format(text, "%s(id == %u", term > terms ? " || " : "", term->number);
		if (term->condition)
			buffer_format(text, " && (%s)", term->condition);
		buffer_text(text, ")");
	}
}

const char *syscall_filter_text(struct syscall_filter *filter)
{
	VECTOR_SORT(&filter->terms, by_number);
	filter->text.size = 0;
	add_terms(&filter->text, filter->terms.items, filter->terms.count);
	return buffer_string(&filter->text);
}

void syscall_filter_free(struct syscall_filter *filter)
{
	VECTOR_FREE(&filter->terms);
	buffer_free(&filter->text);
}
