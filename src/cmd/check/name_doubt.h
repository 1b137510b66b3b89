/* Whether a fault is in, under or on what a comparison names, whatever a compiler made of that. */
#pragma once

#include "cmd/check/answer.h"
#include "cmd/check/call_links.h"
#include "cmd/check/sought_code.h"

/* For one comparison. Set `sought` and `links`, and zero the rest. */
struct name_doubt {
	struct sought_code sought;
	struct call_links *links;
	struct map sites; /* These three hold answers. */
	struct map stacks;
	struct map variables;
	bool tests_object; /* The filter does, so the user may mean the runtime's nameless code. */
};

enum answer name_doubt_name(const struct name_doubt *doubt, const char *name);
/* A function that ends by jumping to another leaves no frame between `inner` and `caller`. */
enum answer name_doubt_link(struct name_doubt *doubt, site_id inner, site_id caller);
enum answer name_doubt_function(struct name_doubt *doubt, site_id site);
/* With `is_loading`, only the kernel and the runtime have run since the exec. */
enum answer name_doubt_stack(struct name_doubt *doubt, const struct fault *fault, bool is_loading);
/* For a fault whose variable has a name. */
enum answer name_doubt_variable(struct name_doubt *doubt, const struct fault *fault);
void name_doubt_free(struct name_doubt *doubt);
