/* Finds the word that a typing mistake was meant to be. */
#pragma once

#include <stddef.h>

/* Start with { .typed = … }. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is close. */
	size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
