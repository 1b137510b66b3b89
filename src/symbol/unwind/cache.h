/* What objects' files say about an address in their code. Each question reaches a file once. */
#pragma once

#include "symbol/names.h"
#include "symbol/unwind/operands.h"
#include "symbol/unwind/rule.h"

struct unwind_object;

/* Set the first two, and zero the rest. */
struct unwind_cache {
	struct names *names;
	struct catalog *catalog;
	SIDE_TABLE(struct unwind_object) objects;
	bool reads_go_tables; /* They don't tell of frame records, so a chain can't go on from them.
			       */
};

/* An instruction in an executable mapping. */
struct code_place {
	object_id object; /* 0 where nothing is known to hold it. */
	uint64_t offset; /* In generated code, its address. */
};

void unwind_cache_init(struct unwind_cache *cache, struct names *names, struct catalog *catalog);
void unwind_cache_free(struct unwind_cache *cache);
/* NULL where no table has one. */
const struct unwind_rule *unwind_cache_rule(struct unwind_cache *cache,
					    const struct unwind_machine *machine,
					    struct code_place place);
/* Whether this is the call in one of the trampolines that give Python's functions their names. */
bool unwind_cache_is_trampoline(struct unwind_cache *cache, struct code_place place,
				struct code_place callee);
/* Whether a file holds this code, and might have had a rule for it, but can't be read. */
bool unwind_cache_lacks_file(struct unwind_cache *cache, struct code_place place);
/* False only if the file shows that no call has its last byte here. */
bool unwind_cache_may_be_call(struct unwind_cache *cache, const struct unwind_machine *machine,
			      struct code_place place);
/* The function that the call with its last byte here names, or 0 if it names none. */
string_id unwind_cache_callee(struct unwind_cache *cache, const struct unwind_machine *machine,
			      struct code_place place);
/* What the instruction that begins here does to memory. */
enum operand_use unwind_cache_use(struct unwind_cache *cache, const struct unwind_machine *machine,
				  struct code_place place);
