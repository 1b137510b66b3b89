#include "query/fields.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "classify/private_bytes.h"
#include "classify/releases.h"
#include "symbol/callers.h"
#include "symbol/frames.h"
#include "symbol/names.h"

struct value {
	bool is_known;
	uint64_t number;
};

static struct value known_if(bool is_known, uint64_t number)
{
	return (struct value){ is_known, number };
}

static struct value function_offset(struct code_name name)
{
	return known_if(name.function, name.function_offset);
}

static struct value variable_offset(struct data_name name)
{
	return known_if(name.variable.name, name.address - name.variable.start);
}

static struct value unless_zero(uint64_t number)
{
	return known_if(number != 0, number);
}

static struct value mapped_file(const struct trace *trace, const struct mapping *mapping)
{
	const struct object *object = catalog_object(&trace->catalog, mapping->object);

	return unless_zero(object->type == OBJECT_FILE ? object->path : 0);
}

static struct value released_in(struct trace *trace, uint32_t release)
{
	return unless_zero(name_of_caller(trace, releaser_callers(trace, release)));
}

/* Like a duration, it is of this fault alone, whatever its weight. */
static struct value own_bytes(const struct trace *trace, const struct fault *fault)
{
	uint64_t bytes = private_bytes_known(fault_private_bytes(trace, fault));

	return known_if(bytes != UNMEASURED && fault->weight, bytes / MAX(fault->weight, 1));
}

/* The words that fields.def is written in. */
#define known(number) known_if(true, number)
#define if_measured(number) known_if((number) != UNMEASURED, number)
#define unless_negative(number) known_if((number) >= 0, (uint64_t)(number))
#define TASK catalog_task(&trace->catalog, fault->task)
#define MAPPING catalog_mapping(&trace->catalog, fault->mapping)
#define CODE names_code(trace->names, fault->site)
#define DATA names_data(trace->names, fault->mapping, fault->address)
#define OWN_FRAME fault_caller(trace, fault)
#define ALLOCATING_FRAME stack_caller(trace, fault->allocation)
#define BY_SHAPE .by_shape = true
#define WORDS(names) .words = names, .word_count = COUNT_OF(names)
#define PAGE_HISTORY (NEED_MEMORY | NEED_KINDS | NEED_REFAULTS)

#define FIELD(id, name, type, expression, ...)                                                 \
	static bool get_##id(struct trace *trace, const struct fault *fault, uint64_t *number) \
	{                                                                                      \
		struct value value = expression;                                               \
		*number = value.number;                                                        \
		return value.is_known;                                                         \
	}
#include "query/fields.def"
#undef FIELD

const struct field fields[FIELDS] = {
#define FIELD(id, name, of, expression, ...) { name, get_##id, .type = (of), __VA_ARGS__ },
#include "query/fields.def" // NOLINT(readability-duplicate-include)
#undef FIELD
};

_Static_assert(FIELDS < 64, "a field_set is one word");

struct error *field_find(const char *name, const struct field **field)
{
	AUTO_FREE char *with_unit = string_format("%s_ns", name);
	struct suggestion suggestion = { .typed = name };
	struct suggestion with_unit_suggestion = { .typed = with_unit };
	AUTO_BUFFER all = { 0 };

	for (*field = fields; *field < fields + FIELDS; ++*field) {
		if (text_equal((*field)->name, name) || text_equal((*field)->name, with_unit))
			return NULL;
		suggestion_consider((*field)->type == VALUE_TIME ? &with_unit_suggestion
								 : &suggestion,
				    (*field)->name);
		buffer_format(&all, " %s", (*field)->name);
	}

	struct error *error = error_new("there is no field '%s'", name);
	const char *best = suggestion.best ?: with_unit_suggestion.best;

	return best ? error_remedy(error, "did you mean %s?", best)
		    : error_remedy(error, "the fields are:%s", buffer_string(&all));
}

uint32_t fields_needs(struct field_request request)
{
	uint32_t needs = 0;

	for (const struct field *field = fields; field < fields + FIELDS; field++) {
		if ((request.shown | request.named) & field_bit(field))
			needs |= field->needs;
		if (request.named & field_bit(field))
			needs |= field->costly_needs;
	}
	return needs;
}

const char *field_text(const struct trace *trace, const struct field *field, uint64_t value)
{
	return field->type == VALUE_WORD ? field->words[value]
					 : trace_string(trace, (string_id)value);
}
