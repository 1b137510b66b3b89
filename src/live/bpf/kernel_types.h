/*
 * Looks members up in the running kernel's BTF. libbpf takes some 40 ms to fit a program to it,
 * which is too long for programs that are loaded beside the engine's, in every run.
 */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/vector.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

struct named_type {
	uint32_t name;
	uint32_t id;
};

struct kernel_types {
	struct reader mapped; /* The file, where the kernel lets it be mapped, */
	struct buffer copy; /* or else. */
	struct reader records;
	struct reader names;
	VECTOR(uint32_t) starts; /* Of each type's record, by its id less one. */
	VECTOR(struct named_type) named; /* The structs and enums, which are one in ten. */
	bool lacks_any; /* Something that was asked for isn't there. */
};

struct kernel_member {
	uint32_t offset; /* In bytes. */
	bool is_array;
};

/* `types` starts as zeros. A file that can't be read lacks everything. */
void kernel_types_open(struct kernel_types *types);
void kernel_types_close(struct kernel_types *types);
struct kernel_member kernel_types_member(struct kernel_types *types, const char *structure,
					 const char *name);
uint32_t kernel_types_constant(struct kernel_types *types, const char *enumeration,
			       const char *name);
