#include "symbol/names.h"

#include "base/text.h"
#include "symbol/find/debuginfod.h"
#include "symbol/names_state.h"

#include <errno.h>
#include <fcntl.h>

static void release_binary(void *binary)
{
	binary_destroy(*(struct binary **)binary);
}

static void release_site(void *site)
{
	free((void *)((struct named_site *)site)->source.lines);
}

struct names *names_create(struct trace *trace, const struct names_options *options)
{
	struct names *names = NEW(struct names);

	names->trace = trace;
	names->finder = (struct finder){ .catalog = &trace->catalog,
					 .remarks = &trace->remarks,
					 .gaps = &trace->gaps,
					 .options = *options,
					 .info = &trace->info };
	names->binaries.table.release = release_binary;
	names->sites.table.release = release_site;
	names->holder = (struct holder){ .keep_related = names_keep, .forget = names_forget };
	trace_add_holder(trace, &names->holder);
	if (!roots_init(&names->finder.pool.roots, options->symfs))
		names->symfs_errno = errno;
	return names;
}

void names_destroy(struct names *names)
{
	holder_remove(&names->holder);
	map_free(&names->unused_variants);
	SIDE_FREE(&names->binaries);
	generated_free(names);
	SIDE_FREE(&names->sites);
	SIDE_FREE(&names->stack_faults);
	kernel_free(&names->kernel);
	debuginfod_destroy(names->finder.server);
	MAP_EACH(copy, &names->finder.copies)
		held_file_destroy(copy->pointer);
	map_free(&names->finder.copies);
	file_pool_free(&names->finder.pool);
	free(names);
}

void names_describe_input(struct names *names, const struct saved_input *input)
{
	names->finder.saved = *input;
}

struct binary *names_binary(struct names *names, object_id object)
{
	struct binary **binary = binary_slot(names, object);

	if (!*binary) {
		*binary = binary_create(catalog_object(names->finder.catalog, object));
		(*binary)->was_sought = !object;
	}
	return *binary;
}

const struct layout *names_segments(struct names *names, object_id object)
{
	struct binary *binary = names_binary(names, object);

	binary->last_use = ++names->uses;
	if (!binary->layout.segments.count)
		binary_seek(&names->finder, binary);
	return binary->layout.segments.count ? &binary->layout : NULL;
}

static struct binary *binary_with_sections(struct names *names, object_id object)
{
	struct binary *binary = names_binary(names, object);

	if (!binary->layout.sections.count)
		binary_read(&names->finder, binary);
	return binary;
}

const struct layout *names_layout(struct names *names, object_id object)
{
	binary_with_sections(names, object);
	return names_segments(names, object);
}

int names_open_file(struct names *names, object_id object)
{
	struct binary *binary = names_binary(names, object);

	binary_seek(&names->finder, binary);
	return fcntl(held_file_fd(binary->found.file), F_DUPFD_CLOEXEC, 0);
}

int names_open_debug_file(struct names *names, object_id object)
{
	struct binary *binary = names_binary(names, object);

	binary_read(&names->finder, binary);
	return fcntl(held_file_fd(binary_debug_file(&names->finder, binary)), F_DUPFD_CLOEXEC, 0);
}

/* The object's own address for the instruction, which for a return address is the call. */
static bool instruction_address(struct names *names, const struct site *site, uint64_t *address)
{
	const struct layout *layout = names_segments(names, site->object);

	return layout && layout_code_address(layout, site->offset - site->is_return, address);
}

static struct code_name find_code_name(struct names *names, site_id id)
{
	const struct site *site = catalog_site(names->finder.catalog, id);
	const struct object *object = catalog_object(names->finder.catalog, site->object);
	struct code_name name = { .address = site->offset, .object = object->name };
	uint64_t address = site->offset - site->is_return;
	struct symbol symbol = { 0 };

	if (object->type == OBJECT_KERNEL) {
		struct kernel_symbol found = kernel_find(&names->kernel, &names->finder, address);

		symbol = found.symbol;
		name.object = found.module ?: name.object;
	} else if (object->type == OBJECT_JIT) {
		symbol = generated_function(names, id);
	} else if (instruction_address(names, site, &address)) {
		name.address = address + site->is_return;
		symbol =
			binary_function(&names->finder, names_binary(names, site->object), address);
	}
	name.function = symbol.name;
	name.function_offset = symbol.name ? name.address - symbol.start : 0;
	return name;
}

struct code_name names_code(struct names *names, site_id id)
{
	struct named_site *named = named_site(names, id);

	if (named->is_final)
		return named->name;

	const struct site *site = catalog_site(names->finder.catalog, id);

	named->name = find_code_name(names, id);
	named->was_asked = true;
	named->is_final = named->name.function || !names->finder.options.live ||
			  catalog_object(names->finder.catalog, site->object)->type != OBJECT_JIT;
	return named->name;
}

struct data_name names_data(struct names *names, mapping_id id, uint64_t address)
{
	const struct mapping *mapping = catalog_mapping(names->finder.catalog, id);

	if (!(mapping->flags & MAPPING_LOADED))
		return (struct data_name){ 0 };

	struct binary *binary = binary_with_sections(names, mapping->object);
	struct data_name name = { .address = address - mapping->bias };
	const struct section *section = layout_section(&binary->layout, name.address);

	name.section = section ? section->name : 0;
	name.variable = binary_variable(&names->finder, binary, name.address, section);
	return name;
}

static void find_source(struct names *names, struct named_site *named, struct binary *binary,
			uint64_t address)
{
	named->source = binary_lines(&names->finder, binary, address);
	named->is_described =
		!named->source.count && binary_has_dwarf_at(&names->finder, binary, address);
}

struct source_lines names_source(struct names *names, site_id id)
{
	struct named_site *named = named_site(names, id);
	const struct site *site = catalog_site(names->finder.catalog, id);
	uint64_t address = site->offset - site->is_return;

	if (named->has_source)
		return named->source;
	if (catalog_object(names->finder.catalog, site->object)->type == OBJECT_JIT) {
		named->has_source = names_code(names, id).function;
		named->source = named->has_source ? generated_lines(names, id) : named->source;
		return named->source;
	}
	named->has_source = true;
	if (catalog_object(names->finder.catalog, site->object)->type == OBJECT_KERNEL)
		named->source = kernel_lines(&names->kernel, &names->finder, address);
	else if (instruction_address(names, site, &address))
		find_source(names, named, names_binary(names, site->object), address);
	return named->source;
}

string_id names_function_at(struct names *names, object_id object, uint64_t address)
{
	struct symbol symbol =
		binary_function(&names->finder, names_binary(names, object), address);

	return symbol.start == address ? symbol.name : 0;
}

int64_t names_go_frame_size(struct names *names, object_id object, uint64_t address)
{
	struct binary *binary = names_binary(names, object);

	binary_read(&names->finder, binary);
	return go_table_frame_size(binary_go_table(binary), address);
}

void names_list(struct names *names, object_id object, enum name_list list,
		struct name_visitor *visitor)
{
	struct binary *binary = names_binary(names, object);

	if (binary->object->type == OBJECT_KERNEL)
		kernel_list(&names->kernel, &names->finder, list, visitor);
	else if (binary->object->type == OBJECT_JIT && list == LIST_FUNCTIONS)
		generated_list(names, object, visitor);
	else if (binary->object->type != OBJECT_JIT && names_segments(names, object))
		binary_list(&names->finder, binary, list, visitor);
}

bool names_list_at(struct names *names, object_id object, enum name_list list, uint64_t address,
		   struct name_visitor *visitor)
{
	return names_segments(names, object) &&
	       binary_list_at(&names->finder, names_binary(names, object), list, address, visitor);
}

bool names_has_dwarf_at(struct names *names, object_id object, uint64_t address)
{
	return names_segments(names, object) &&
	       binary_has_dwarf_at(&names->finder, names_binary(names, object), address);
}

bool names_know_variables_at(struct names *names, mapping_id id, uint64_t address)
{
	const struct mapping *mapping = catalog_mapping(names->finder.catalog, id);

	if (!(mapping->flags & MAPPING_LOADED))
		return true;

	struct binary *binary = binary_with_sections(names, mapping->object);
	const char *section =
		catalog_string(names->finder.catalog, names_data(names, id, address).section);

	if (!section)
		return binary->layout.sections.count > 0;
	/* Code, and the lists of functions to call at the start and the end, are no variables. */
	return section_is_linkers_own(section) || text_equal(section, ".text") ||
	       text_starts(section, ".init") || text_starts(section, ".fini") ||
	       binary_has_all_symbols(binary);
}

string_id names_kernel_function(struct names *names, uint64_t address)
{
	return kernel_find(&names->kernel, &names->finder, address).symbol.name;
}

int names_open_kernel_image(struct names *names, uint64_t *shift)
{
	struct binary *image = kernel_image(&names->kernel, &names->finder);

	*shift = names->kernel.image_shift;
	return image ? fcntl(held_file_fd(image->found.file), F_DUPFD_CLOEXEC, 0) : -1;
}
