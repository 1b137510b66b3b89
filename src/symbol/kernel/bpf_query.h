/*
 * Asks the running kernel what is at one address, with a BPF program that formats it as "%pS" and
 * is attached to nothing. That takes microseconds, where listing /proc/kallsyms takes 40 ms or
 * more, and it knows the modules and BPF programs of that moment. It needs root and Linux 5.13.
 */
#pragma once

#include "symbol/kernel/kallsyms.h"

struct kernel_query;

/* NULL where the kernel refuses. */
struct kernel_query *kernel_query_create(void);
void kernel_query_destroy(struct kernel_query *query);
struct kernel_symbol kernel_query_find(struct kernel_query *query, uint64_t address,
				       struct strings *strings);
