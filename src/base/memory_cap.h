/* A cap on the memory of the whole process, past which allocation calls its handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 0 for none. Set it while there is one thread. */
void memory_cap_set(uint64_t bytes);
/* It measures only now and then, so it may be a few megabytes late. */
bool memory_cap_allows(size_t wanted);
/* The cap, once it has refused something; else 0. */
uint64_t memory_cap_reached(void);
