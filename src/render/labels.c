#include "render/labels.h"

#include "base/text.h"
#include "symbol/callers.h"
#include "symbol/names.h"

static void add_place(struct buffer *out, const struct trace *trace, string_id object,
		      string_id symbol, uint64_t offset)
{
	text_printable(out, trace_string(trace, object));
	if (symbol) {
		buffer_char(out, '@');
		text_printable(out, trace_string(trace, symbol));
	}
	buffer_char(out, '+');
	buffer_hex(out, offset);
}

static string_id path_or(const struct trace *trace, object_id id, bool full_paths,
			 string_id short_name)
{
	const struct object *object = catalog_object(&trace->catalog, id);

	return full_paths && object->type == OBJECT_FILE && object->path ? object->path
									 : short_name;
}

void label_code(struct buffer *out, struct trace *trace, site_id site, uint64_t ip, bool full_paths)
{
	struct code_name name = names_code(trace->names, site);
	object_id object = catalog_site(&trace->catalog, site)->object;
	enum object_type type = catalog_object(&trace->catalog, object)->type;

	if (!name.object || (!name.function && (type == OBJECT_KERNEL || type == OBJECT_JIT)))
		buffer_hex(out, ip);
	else
		add_place(out, trace, path_or(trace, object, full_paths, name.object),
			  name.function, name.function ? name.function_offset : name.address);
}

void label_data(struct buffer *out, struct trace *trace, const struct fault *fault, bool full_paths)
{
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);
	struct data_name name = names_data(trace->names, fault->mapping, fault->address);
	string_id region = path_or(trace, mapping->object, full_paths, mapping->region);

	if (fault->evidence & EVIDENCE_NO_ADDRESS)
		buffer_char(out, '?');
	else if (region && name.variable.name)
		add_place(out, trace, region, name.variable.name,
			  name.address - name.variable.start);
	else if (!region ||
		 fault->type == FAULT_UNFINISHED) /* A crash is looked up by its address. */
		buffer_hex(out, fault->address);
	else if (mapping->flags & MAPPING_LOADED)
		add_place(out, trace, region, 0, fault->address - mapping->bias);
	else
		add_place(out, trace, region, 0, mapping_file_offset(mapping, fault->address));
}

void label_caller(struct buffer *out, struct trace *trace, const struct fault *fault,
		  const char *lead)
{
	struct caller caller = fault_caller(trace, fault);

	if (!caller.function || (caller.site == fault->site && !caller.place))
		return;
	buffer_text(out, lead);
	text_printable(out, trace_string(trace, caller.function));
	if (caller.place) {
		buffer_text(out, " at ");
		text_printable(out, trace_string(trace, caller.place));
	}
}

void label_task(struct buffer *out, const struct trace *trace, task_id id, bool with_comm)
{
	const struct task *task = catalog_task(&trace->catalog, id);

	if (with_comm) {
		text_printable(out, trace_string(trace, task->comm) ?: "?");
		buffer_char(out, '/');
	}
	if (task->tid < 0)
		buffer_char(out, '?');
	else
		buffer_decimal(out, (uint64_t)task->tid);
}

void label_stack(struct buffer *out, struct trace *trace, stack_id stack, const char *separator)
{
	STACK_EACH(frame, &trace->catalog, stack) {
		label_code(out, trace, frame->site, frame->ip, false);
		buffer_text(out, frame->caller ? separator : "");
	}
}
