/* Tells an ELF object that was loaded from one that is merely mapped, and finds its .bss. */
#pragma once

#include "assemble/tasks.h"
#include "trace/trace.h"

/* Gives a file's mapping its bias, if it is part of a loaded object. */
void loaded_find_bias(struct trace *trace, struct address_space *space, struct mapping *mapping);
/* Finds the first part of an anonymous area that is the tail of a loaded object's segment. */
bool loaded_find_bss(struct trace *trace, struct address_space *space, const struct area *area,
		     struct mapping *bss);
/* One part of an object has changed, so what was concluded about its other parts may not hold. */
void loaded_reconsider(struct address_space *space, const struct mapping *changed);
/* If the area at `address` is a huge-page copy of an object's code, gives it that object. */
void loaded_find_copied_code(struct trace *trace, struct process *process, uint64_t address);
/* Gives the object of a library inside an archive to its code, and to the parts before that. */
void loaded_find_member(struct trace *trace, struct process *process, struct mapping *code);
