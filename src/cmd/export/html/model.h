/* What the HTML page is drawn from: several sums over time, and the slowest faults whole. */
#pragma once

#include "cmd/export/html/time_bins.h"
#include "query/stack_totals.h"

enum {
	PAGE_MODEL_SLOWEST = 500,
	PAGE_MODEL_MAX_BANDS = 2000, /* The last holds all later regions. */
	PAGE_MODEL_MAP_CELLS = 90000,
	PAGE_MODEL_STACK_CELLS = 70000,
	PAGE_MODEL_OTHER_CELLS = 30000,
};

struct page_model_place {
	string_id region;
	string_id variable;
};

struct page_model_code {
	string_id caller;
	string_id place;
	string_id function;
	string_id object;
};

struct page_model_allocation {
	string_id function;
	string_id place;

	uint64_t largest; /* Of the sizes that were asked for, or 0. */
};

struct page_model_reason {
	uint32_t cause;
	string_id holder;
	string_id holder_call;
};

struct page_model {
	struct sink sink; /* Feeds it. Destroying it does nothing. */
	struct trace *trace;
	struct stack_totals stack_totals;
	struct table places; /* struct page_model_place */
	struct table code; /* struct page_model_code */
	struct table allocations; /* struct page_model_allocation */
	struct table reasons; /* struct page_model_reason */
	SIDE_TABLE(uint32_t) plain_places; /* By mapping, where it holds no variables. */
	VECTOR(string_id) bands; /* Their names. */
	struct map band_ids; /* One more than each name's band. */
	SIDE_TABLE(uint32_t) mapping_bands; /* The same, by mapping. */
	struct time_bins map; /* By band, kind and page. */
	struct time_bins threads; /* By task and kind. */
	struct time_bins latency; /* By bucket and kind, of the faults that were timed. */
	struct time_bins stacks; /* By stack total. */
	struct time_bins by_code;
	struct time_bins by_allocation; /* Of the faults that have one. */
	struct time_bins memory; /* By place. */
	struct time_bins causes; /* By reason, of the slow faults. */
	struct fault slowest[PAGE_MODEL_SLOWEST]; /* A heap, with the fastest first. */
	size_t slowest_count;
};

struct page_model *page_model_create(struct trace *trace);
void page_model_destroy(struct page_model *model);
/* The variable there, else the section, else 0. */
string_id page_model_variable(const struct page_model *model, mapping_id mapping, uint64_t address);

/* Writes the model as JSON members, in a bounded size, for page/data.js to read. */
void page_data_members(struct buffer *out, struct page_model *model);
