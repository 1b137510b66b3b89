/* Code and memory in perf script's words: "function+0x1f (/path/to/object)". */
#pragma once

#include "base/buffer.h"
#include "cmd/script/fields.h"

struct kernel_module {
	uint64_t start;
	uint64_t end;
	const char *path;
};

/* A part of `texts`, formatted once for one choice of fields. */
struct cached_text {
	size_t offset;
	uint32_t size;
	uint32_t fields;
};

/* Start with the first two members, and zeros. */
struct script_names {
	struct trace *trace;
	const struct script_style *style;
	VECTOR(struct kernel_module) modules;
	SIDE_TABLE(struct cached_text) by_site;
	SIDE_TABLE(struct cached_text) frames_by_site;
	SIDE_TABLE(struct cached_text) by_mapping;
	struct buffer texts;
};

/* Right-aligned in 16 columns, with no 0x. */
void script_address(struct buffer *out, uint64_t address);
/* What follows a fault's ip: its symbol, object and source line, as far as `fields` has them. */
void script_code(struct script_names *names, struct buffer *out, site_id site, uint32_t fields);
/* A frame's whole lines. */
void script_frame(struct script_names *names, struct buffer *out, site_id site, uint32_t fields);
/* What follows a fault's address. */
void script_data(struct script_names *names, struct buffer *out, const struct fault *fault,
		 uint32_t fields);
/* A mapping's name as the kernel gives it, where pgflt knows no better. */
const char *script_mapping_path(const struct trace *trace, const struct mapping *mapping);
/* Drops the texts, which would otherwise outlive their ids. */
void script_names_forget(struct script_names *names);
void script_names_free(struct script_names *names);
