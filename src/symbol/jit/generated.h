/* The part of `names` that is about the code which processes generate. */
#pragma once

#include "symbol/names.h"

void generated_free(struct names *names);
/* Takes hold of what a live process has, before it can end. */
void generated_mapped(struct names *names, object_id object);
/* A site that `is_new` is worth reading the runtime's files again for. */
struct symbol generated_function(struct names *names, const struct site *site, bool is_new);
void generated_list(struct names *names, object_id object, struct name_visitor *visitor);
bool generated_lacks_source(struct names *names, object_id object);
