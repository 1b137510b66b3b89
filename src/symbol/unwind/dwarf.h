/* Unwind rules from DWARF's call frame information, through libdw. */
#pragma once

#include "symbol/unwind/rule.h"

enum dwarf_frames_section { SECTION_EH_FRAME, SECTION_DEBUG_FRAME };

struct dwarf_frames;

/* Reads the section now, so `fd` may be closed. NULL if the file has none for this machine. */
struct dwarf_frames *unwind_dwarf_open(int fd, enum dwarf_frames_section section,
				       const struct unwind_machine *machine);
/* Rules from it must not be used afterwards. */
void unwind_dwarf_close(struct dwarf_frames *frames);
/* `address` is the object's own. */
bool unwind_dwarf_rule(struct dwarf_frames *frames, uint64_t address, struct unwind_rule *rule);
bool unwind_dwarf_evaluate(const struct unwind_value *expression, const struct unwind_state *state,
			   uint64_t cfa, uint64_t *result);
