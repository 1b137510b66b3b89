#include "query/fields.h"

#include "base/text.h"
#include "classify/releases.h"

#define GETTER(name) \
	static bool name(struct trace *trace, const struct fault *fault, uint64_t *value)

static bool known_if(bool known, uint64_t result, uint64_t *value)
{
	*value = result;
	return known;
}

static bool unless_zero(uint64_t result, uint64_t *value)
{
	return known_if(result != 0, result, value);
}

static bool unless_negative(int32_t result, uint64_t *value)
{
	return known_if(result >= 0, (uint64_t)result, value);
}

static bool if_measured(uint64_t result, uint64_t *value)
{
	return known_if(result != UNMEASURED, result, value);
}

static const struct task *task_of(const struct trace *trace, const struct fault *fault)
{
	return catalog_task(&trace->catalog, fault->task);
}

static const struct mapping *mapping_of(const struct trace *trace, const struct fault *fault)
{
	return catalog_mapping(&trace->catalog, fault->mapping);
}

static struct data_name data_of(struct trace *trace, const struct fault *fault)
{
	return names_data(trace->names, fault->mapping, fault->address);
}

GETTER(get_time)
{
	return known_if(!(trace->info.flags & TRACE_NO_TIMES),
			trace_elapsed_ns(trace, fault->time_ns), value);
}

GETTER(get_duration)
{
	return if_measured(fault->duration_ns, value);
}

GETTER(get_blocked)
{
	return if_measured(fault->blocked_ns, value);
}

GETTER(get_pid)
{
	return unless_negative(task_of(trace, fault)->pid, value);
}

GETTER(get_tid)
{
	return unless_negative(task_of(trace, fault)->tid, value);
}

GETTER(get_comm)
{
	return unless_zero(task_of(trace, fault)->comm, value);
}

GETTER(get_cpu)
{
	return unless_negative(fault->cpu, value);
}

GETTER(get_cgroup)
{
	return unless_zero(task_of(trace, fault)->cgroup, value);
}

GETTER(get_type)
{
	return known_if(true, fault->type, value);
}

GETTER(get_kind)
{
	return known_if(true, fault->kind, value);
}

GETTER(get_mode)
{
	return unless_zero(fault->mode, value);
}

GETTER(get_access)
{
	return unless_zero(fault->access, value);
}

GETTER(get_ip)
{
	return known_if(!(fault->evidence & EVIDENCE_NO_IP), fault->ip, value);
}

GETTER(get_object)
{
	return unless_zero(names_code(trace->names, fault->site).object, value);
}

GETTER(get_function)
{
	return unless_zero(names_code(trace->names, fault->site).function, value);
}

GETTER(get_function_offset)
{
	struct code_name name = names_code(trace->names, fault->site);

	return known_if(name.function, name.function_offset, value);
}

GETTER(get_source)
{
	if (!trace->needs.source_lines)
		return false;

	struct source_lines source = names_source(trace->names, fault->site);

	return source.count && unless_zero(source.lines[0].place, value);
}

GETTER(get_stack)
{
	return unless_zero(fault->stack, value);
}

GETTER(get_address)
{
	return known_if(!(fault->evidence & EVIDENCE_NO_ADDRESS), fault->address, value);
}

GETTER(get_region)
{
	return unless_zero(mapping_of(trace, fault)->region, value);
}

GETTER(get_file)
{
	const struct object *object =
		catalog_object(&trace->catalog, mapping_of(trace, fault)->object);

	return object->type == OBJECT_FILE && unless_zero(object->path, value);
}

GETTER(get_file_offset)
{
	const struct mapping *mapping = mapping_of(trace, fault);

	return known_if(mapping_has_file(mapping), mapping_file_offset(mapping, fault->address),
			value);
}

GETTER(get_section)
{
	return unless_zero(data_of(trace, fault).section, value);
}

GETTER(get_variable)
{
	return unless_zero(data_of(trace, fault).variable.name, value);
}

GETTER(get_variable_offset)
{
	struct data_name name = data_of(trace, fault);

	return known_if(name.variable.name, name.address - name.variable.start, value);
}

GETTER(get_page_size)
{
	return known_if(fault->page_shift, UINT64_C(1) << fault->page_shift, value);
}

GETTER(get_refault)
{
	return known_if(fault->refault != REFAULT_UNKNOWN, fault->refault == REFAULT_YES, value);
}

GETTER(get_released_by)
{
	return known_if(fault->release, trace_releaser(trace, fault->release)->cause, value);
}

GETTER(get_released_in)
{
	stack_id callers = releaser_callers(trace, fault->release);

	if (!callers)
		return false;

	struct code_name name =
		names_code(trace->names, catalog_frame(&trace->catalog, callers)->site);

	return unless_zero(name.function ?: name.object, value);
}

GETTER(get_weight)
{
	return known_if(true, fault->weight, value);
}

const struct field fields[FIELDS] = {
	[FIELD_TIME] = { "time_ns", VALUE_TIME, get_time },
	[FIELD_DURATION] = { "duration_ns", VALUE_TIME, get_duration },
	[FIELD_BLOCKED] = { "blocked_ns", VALUE_TIME, get_blocked },
	[FIELD_PID] = { "pid", VALUE_NUMBER, get_pid },
	[FIELD_TID] = { "tid", VALUE_NUMBER, get_tid },
	[FIELD_COMM] = { "comm", VALUE_TEXT, get_comm },
	[FIELD_CPU] = { "cpu", VALUE_NUMBER, get_cpu },
	[FIELD_CGROUP] = { "cgroup", VALUE_TEXT, get_cgroup },
	[FIELD_TYPE] = { "type", VALUE_WORD, get_type, fault_type_names, FAULT_TYPES },
	[FIELD_KIND] = { "kind", VALUE_WORD, get_kind, fault_kind_names, KINDS },
	[FIELD_MODE] = { "mode", VALUE_WORD, get_mode, fault_mode_names, MODES },
	[FIELD_ACCESS] = { "access", VALUE_WORD, get_access, fault_access_names, ACCESSES },
	[FIELD_IP] = { "ip", VALUE_ADDRESS, get_ip },
	[FIELD_OBJECT] = { "object", VALUE_TEXT, get_object },
	[FIELD_FUNCTION] = { "function", VALUE_TEXT, get_function },
	[FIELD_FUNCTION_OFFSET] = { "function_offset", VALUE_NUMBER, get_function_offset },
	[FIELD_SOURCE] = { "source", VALUE_TEXT, get_source },
	[FIELD_STACK] = { "stack", VALUE_STACK, get_stack },
	[FIELD_ADDRESS] = { "address", VALUE_ADDRESS, get_address },
	[FIELD_REGION] = { "region", VALUE_TEXT, get_region },
	[FIELD_FILE] = { "file", VALUE_TEXT, get_file },
	[FIELD_FILE_OFFSET] = { "file_offset", VALUE_SIZE, get_file_offset },
	[FIELD_SECTION] = { "section", VALUE_TEXT, get_section },
	[FIELD_VARIABLE] = { "variable", VALUE_TEXT, get_variable },
	[FIELD_VARIABLE_OFFSET] = { "variable_offset", VALUE_SIZE, get_variable_offset },
	[FIELD_PAGE_SIZE] = { "page_size", VALUE_SIZE, get_page_size },
	[FIELD_REFAULT] = { "refault", VALUE_BOOL, get_refault },
	[FIELD_RELEASED_BY] = { "released_by", VALUE_WORD, get_released_by, release_cause_names,
				RELEASE_CAUSES },
	[FIELD_RELEASED_IN] = { "released_in", VALUE_TEXT, get_released_in },
	[FIELD_WEIGHT] = { "weight", VALUE_NUMBER, get_weight },
};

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

void field_add_needs(const struct field *field, struct needs *needs)
{
	needs->access |= field == &fields[FIELD_ACCESS];
	needs->refaults |= field >= &fields[FIELD_REFAULT] && field <= &fields[FIELD_RELEASED_IN];
	needs->release_callers |= field == &fields[FIELD_RELEASED_IN];
	needs->source_lines |= field == &fields[FIELD_SOURCE];
	if (field == &fields[FIELD_STACK] && needs->stacks == STACKS_NONE)
		needs->stacks = STACKS_FRAME_POINTERS;
}

bool field_is_per_fault(const struct field *field)
{
	return field->type == VALUE_TIME || field->type == VALUE_ADDRESS ||
	       (field >= &fields[FIELD_FILE_OFFSET] && field <= &fields[FIELD_VARIABLE_OFFSET]) ||
	       field == &fields[FIELD_RELEASED_BY] || field == &fields[FIELD_RELEASED_IN];
}

const char *field_text(const struct trace *trace, const struct field *field, uint64_t value)
{
	return field->type == VALUE_WORD ? field->words[value]
					 : trace_string(trace, (string_id)value);
}
