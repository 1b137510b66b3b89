#include "base/suggestion.h"

#include "base/text.h"

#include <ctype.h>

enum { LONGEST_WORD = 255, LETTERS_FOR_EACH_SLIP = 4, MOST_SLIPS = 3 };

static bool same(char a, char b)
{
	return tolower((uint8_t)a) == tolower((uint8_t)b);
}

/* Letters added, dropped, changed or swapped with the next. Case counts for nothing. */
static size_t count_slips(const char *a, const char *b, size_t for_a_change)
{
	size_t length = strlen(b);
	size_t rows[3][LONGEST_WORD + 1], i = 0;

	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;
	for (; a[i]; i++) {
		const size_t *last = rows[i % 3], *before = rows[(i + 2) % 3];
		size_t *row = rows[(i + 1) % 3];

		row[0] = i + 1;
		for (size_t j = 0; j < length; j++) {
			size_t shifted = MIN(last[j + 1], row[j]) + 1;

			row[j + 1] = MIN(shifted, last[j] + (same(a[i], b[j]) ? 0 : for_a_change));
			if (i && j && same(a[i], b[j - 1]) && same(a[i - 1], b[j]))
				row[j + 1] = MIN(row[j + 1], before[j - 1] + 1);
		}
	}
	return rows[i % 3][length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	const char *typed = suggestion->typed;
	size_t length = strlen(typed), other = strlen(candidate);
	/* An option's dashes are no likeness. */
	size_t letters = length - strspn(typed, "-");
	size_t allowed = MIN((letters + 1) / LETTERS_FOR_EACH_SLIP, (size_t)MOST_SLIPS);
	size_t distance;

	if (letters >= 3 && other > length && text_starts(candidate, typed))
		distance = 1;
	else if (other <= LONGEST_WORD && MAX(length, other) - MIN(length, other) <= allowed)
		distance = count_slips(
			typed, candidate,
			letters > 3 ? 1 : 2); /* One letter of three makes another word. */
	else
		return;
	if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
