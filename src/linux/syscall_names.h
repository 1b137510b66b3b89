/* Syscalls by number and by name, from the headers that this build was made with. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* A table ends with a NULL name. */
struct named_number {
	uint64_t number;
	const char *name;
};

/* NULL if it isn't there. */
const char *name_of_number(const struct named_number *table, uint64_t number);

/* For 64-bit or for 32-bit programs. Either may be partial or empty. */
const struct named_number *syscall_table(bool is_32_bit);

/* A choice is names and patterns joined by commas. A '!' before them all chooses the rest. */
bool syscall_is_chosen(const char *choice, const char *name);
/* Refuses a word that matches no syscall of this machine. */
MUST_CHECK struct error *syscall_check_choice(const char *choice);
