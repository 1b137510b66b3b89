/* The language of --filter: type == major && duration > 1ms && comm ~ "db-*" */
#pragma once

#include "query/fields.h"

enum { MAX_FILTER_DEPTH = 100, MAX_FILTER_TERMS = 4096 };

enum filter_operator {
	FILTER_OR,
	FILTER_AND,
	FILTER_NOT,
	FILTER_EQUAL,
	FILTER_LESS,
	FILTER_GREATER,
	FILTER_AT_MOST,
	FILTER_AT_LEAST,
	FILTER_GLOB,
	FILTER_IS_NULL,
	FILTER_LISTED, /* Only filter_of_names makes it. */
};

struct filter_node {
	enum filter_operator op;
	size_t left; /* Indexes of the operands of OR, AND and NOT. */
	size_t right;
	const struct field *field;
	uint64_t number;
	char *text; /* Set where the comparison is of text. */
	struct strings names; /* For FILTER_LISTED. */
	struct map verdicts; /* For text already compared, by value: 1 failed, 2 passed. */
};

/* The last node is the root. */
struct filter {
	VECTOR(struct filter_node) nodes;
	uint32_t round; /* The trace's round of forgetting that the verdicts are from. */
};

/* An error gives the column, and shows the place in its remedy. */
MUST_CHECK struct error *filter_parse(const char *text, struct filter **filter);
/* Passes the faults whose comm, function or object is among `names`, which it takes and empties. */
struct filter *filter_of_names(enum field_id field, struct strings *names);
/* Passes what both do, and takes both. `first` may be NULL. */
struct filter *filter_join(struct filter *first, struct filter *second);
void filter_destroy(struct filter *filter);
field_set filter_fields(const struct filter *filter);
/* A filter remembers ids, so it serves one trace at a time; this frees it for another. */
void filter_forget(struct filter *filter);
/* Whether a comparison of text matches one name. A function's clones and overloads have its name.
 */
bool filter_node_names(const struct filter_node *node, const char *name);
/* The same, for an inlined function, whose name doesn't say which overload it is. */
bool filter_node_may_name(const struct filter_node *node, const char *name);
bool filter_node_is_of_symbols(const struct filter_node *node);
bool filter_node_has_wildcards(const struct filter_node *node);
/* One comparison, of a value that is known. For `function`, that is the site. */
bool filter_node_passes(struct filter_node *node, struct trace *trace, uint64_t value);
/* An unknown value is equal to null alone, and neither less nor greater than anything. */
bool filter_matches(struct filter *filter, struct trace *trace, const struct fault *fault);
/* The same for one node and those under it. */
bool filter_part_matches(struct filter *filter, size_t index, struct trace *trace,
			 const struct fault *fault);

enum outcome { MAY_FAIL = 1 << 0, MAY_PASS = 1 << 1, EITHER = MAY_FAIL | MAY_PASS };

/* Gives the enum outcome of the comparison at `index`. */
typedef unsigned comparison_judge(const struct filter *filter, size_t index, void *context);

/* For a fault that is only partly known: whether the whole filter may pass it. */
bool filter_may_pass(const struct filter *filter, comparison_judge *judge, void *context);
