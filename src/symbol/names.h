/* Names for code and memory, found lazily and once. What isn't certain is left as id 0. */
#pragma once

#include "symbol/elf/layout.h"
#include "symbol/listing.h"
#include "symbol/symbol_table.h"
#include "trace/trace.h"

#include <sys/types.h>

struct names_options {
	bool live; /* The processes and the kernel are this machine's, now. */
	bool as_perf; /* Of a symbol's aliases, give the one that perf does, with its version. */
	bool wants_lines; /* They were asked for, and aren't only shown where they are known. */
	uid_t command_user; /* Whom a launched command is run as, if not as pgflt is; or 0. */
	const char *symfs; /* A folder that stands for the traced machine's root, or NULL. */
	const char *kallsyms;
	const char *vmlinux;
};

struct saved_input {
	uint64_t written_ns; /* When the file was last written, since 1970; or 0. */
	uid_t owner; /* The file's. */
	bool holds_layouts; /* A recording: it has each readable file's layout. */
};

struct code_name {
	uint64_t address; /* The object's own address, else the site's offset. */
	uint64_t function_offset;
	string_id function;
	string_id object; /* Short: "libc.so.6", "kernel", or a module's name. */
};

struct data_name {
	uint64_t address; /* The object's own address, where there is a section or a variable. */
	struct symbol variable;
	string_id section;
};

struct source_line {
	string_id function;
	string_id place; /* "file.c:12", with the folders that tell it from the object's others. */
	string_id path; /* The file's, as DWARF has it, from the compiler's folder; or 0. */
};

/* Innermost first: all but the last were inlined. */
struct source_lines {
	const struct source_line *lines;
	size_t count;
};

/* What a saved input says of the kernel that it was made under. Zero is "not given". */
struct kernel_identity {
	uint64_t anchor_address; /* Where `anchor` was, which shows how far the kernel was moved. */
	string_id anchor; /* A symbol, such as "_text". */
	string_id host; /* These two, as uname has them, stand in for a missing build id. */
	string_id release;
	string_id boot_id; /* As /proc/sys/kernel/random/boot_id has it. */
	uint32_t build_id_size;
	uint8_t build_id[MAX_BUILD_ID];
};

struct names;

struct names *names_create(struct trace *trace, const struct names_options *options);
void names_destroy(struct names *names);

void names_describe_input(struct names *names, const struct saved_input *input);

/*
 * Gives the mapping's object; or a variant, if its inode had other contents at `time_ns` (0 for
 * now); or the library there, if the object is an archive.
 */
object_id names_settle_object(struct names *names, int32_t pid, const struct mapping *mapping,
			      uint64_t time_ns);
/* Copies a file, so that naming won't bring it into the page cache. Stacks need it `whole`. */
void names_copy_file(struct names *names, int fd, bool whole);
/* A file in memory that traced programs map, and no path leads to. It stays the caller's. */
void names_offer_file(struct names *names, int fd);
/* Takes hold of the file that `pid` has just mapped as code, before it can be replaced. */
void names_object_mapped(struct names *names, object_id object, int32_t pid,
			 const struct mapping *mapping);
/* After that: the library that the code is of, if it is the first sign of one inside the file. */
object_id names_find_member(struct names *names, int32_t pid, const struct mapping *mapping);

/* NULL unless the object is known to be ELF. The first is cheap, and may lack the sections. */
const struct layout *names_segments(struct names *names, object_id object);
const struct layout *names_layout(struct names *names, object_id object);

/*
 * A new descriptor for the verified file or its debug file, or -1. Use pread, and close it soon.
 * The offsets of sites and segments are the object's `start` more than those in it.
 */
int names_open_file(struct names *names, object_id object);
int names_open_debug_file(struct names *names, object_id object);

struct code_name names_code(struct names *names, site_id site);
struct data_name names_data(struct names *names, mapping_id mapping, uint64_t address);
struct source_lines names_source(struct names *names, site_id site);

/* The function that starts at one of an ELF object's own addresses, or 0. */
string_id names_function_at(struct names *names, object_id object, uint64_t address);

/* See go_table_frame_size. */
int64_t names_go_frame_size(struct names *names, object_id object, uint64_t address);

void names_list(struct names *names, object_id object, enum name_list list,
		struct name_visitor *visitor);
/* Lists every symbol at one of an ELF object's own addresses. False if they can't all be had. */
bool names_list_at(struct names *names, object_id object, enum name_list list, uint64_t address,
		   struct name_visitor *visitor);
/* Whether DWARF tells what was inlined at such an address. */
bool names_has_dwarf_at(struct names *names, object_id object, uint64_t address);
/* Whether a null from names_data means that no variable is there, and not that it has no name. */
bool names_know_variables_at(struct names *names, mapping_id mapping, uint64_t address);

/* Notes faults that are among the results, so that the closing hint is about what matters. */
void names_count_faults(struct names *names, const struct fault *faults, size_t count);
/* Says once what to install for the names that were asked for and missing. */
void names_finish(struct names *names);

/* A recording gives back what the calls above answered when it was made. Each takes a copy. */
void names_add_code(struct names *names, site_id site, const struct code_name *name);
void names_add_source(struct names *names, site_id site, struct source_lines lines);
void names_add_layout(struct names *names, object_id object, const struct layout *layout);
void names_add_variable(struct names *names, object_id object, const struct symbol *variable);

/* For inputs that hold no kernel names. Without it, this machine's kernel never lends its own. */
void names_add_kernel(struct names *names, const struct kernel_identity *kernel);
/* Code outside the kernel's image: a whole module where `function` is 0, else a BPF program. */
void names_add_kernel_range(struct names *names, uint64_t start, uint64_t size, string_id module,
			    string_id function);
/* A copy of kallsyms that came with the input. One that the options name comes first. */
void names_add_kallsyms(struct names *names, const char *path);
/* The function at an address in the kernel, or 0. */
string_id names_kernel_function(struct names *names, uint64_t address);
/* A new descriptor for vmlinux, or -1. `shift` is the kernel's KASLR offset. */
int names_open_kernel_image(struct names *names, uint64_t *shift);
