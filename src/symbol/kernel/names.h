/* Names in the kernel, its modules and its BPF programs, from whichever source fits the input. */
#pragma once

#include "symbol/binary.h"
#include "symbol/kernel/bpf_query.h"

struct kernel_range {
	string_id module;
	string_id function;
};

/* All zeros is a kernel of which nothing is known yet. */
struct kernel {
	struct kernel_identity identity;
	struct symbol_table ranges; /* Named by an index into `answers`. */
	VECTOR(struct kernel_range) answers;
	bool sought_list;
	struct kernel_query *query;
	struct kallsyms list;
	uint64_t list_shift; /* An address in the input, less the same place's in the list. */
	bool is_same_boot; /* So the list's modules are where the input's were. */
	bool is_running;
	uint64_t next_read_ns;
	bool sought_image;
	struct object image_object;
	struct binary *image; /* vmlinux, or NULL. */
	uint64_t image_shift;
};

/* The name is 0 where there is none; the module may be known all the same. */
struct kernel_symbol kernel_find(struct kernel *kernel, struct finder *finder, uint64_t address);
/* The caller frees the lines. */
struct source_lines kernel_lines(struct kernel *kernel, struct finder *finder, uint64_t address);
/* vmlinux, or NULL. */
struct binary *kernel_image(struct kernel *kernel, struct finder *finder);
void kernel_add_range(struct kernel *kernel, uint64_t start, uint64_t size,
		      struct kernel_range range);
void kernel_list(struct kernel *kernel, struct finder *finder, enum name_list list,
		 struct name_visitor *visitor);
/* Whether a saved input's kernel has the build id of the one that runs now. */
bool kernel_is_running_build(const struct kernel *kernel);
bool kernel_has_names(const struct kernel *kernel);
void kernel_free(struct kernel *kernel);
