#include "query/credit.h"

#include "symbol/names.h"

struct credit credit_of(struct trace *trace, struct caller caller, site_id faulted)
{
	struct code_name name = names_code(trace->names, caller.function ? caller.site : faulted);

	return caller.function ? (struct credit){ name.object, caller.function, caller.place }
			       : (struct credit){ name.object, name.function };
}

char *credit_name(const struct trace *trace, struct credit credit)
{
	if (!credit.object)
		return NULL;
	return string_format("%s%s%s%s%s", trace_string(trace, credit.object),
			     credit.function ? "@" : "", trace_string(trace, credit.function) ?: "",
			     credit.place ? " at " : "", trace_string(trace, credit.place) ?: "");
}

#define GETTER(member)                                                                            \
	static bool get_##member(struct trace *trace, const struct fault *fault, uint64_t *value) \
	{                                                                                         \
		*value = credit_of(trace, fault_caller(trace, fault), fault->site).member;        \
		return *value;                                                                    \
	}
GETTER(object)
GETTER(function)
GETTER(place)

const struct field credit_fields[CREDIT_FIELDS] = {
	{ "object", get_object, .type = VALUE_TEXT, .by_shape = true },
	{ "function", get_function, .type = VALUE_TEXT, .by_shape = true },
	{ "place", get_place, .type = VALUE_TEXT, .by_shape = true },
};
