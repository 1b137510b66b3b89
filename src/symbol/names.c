#include "symbol/names.h"

#include "base/text.h"
#include "symbol/elf/file.h"
#include "symbol/find/debuginfod.h"
#include "symbol/find/file_identity.h"
#include "symbol/names_state.h"
#include "trace/allocation_event.h"

#include <errno.h>
#include <fcntl.h>

static struct binary **binary_slot(struct names *names, object_id object)
{
	return SIDE_AT(&names->binaries, &names->finder.catalog->objects, object);
}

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

void names_copy_file(struct names *names, int fd, bool whole)
{
	struct finder *finder = &names->finder;
	int copy = map_get(&finder->copies, file_key(fd)) ? -1 : file_copy_for_names(fd, whole);

	if (copy >= 0)
		map_set_pointer(&finder->copies, file_key(fd),
				held_file_create(&finder->pool, copy, NO_ROOT, NULL));
}

void names_offer_file(struct names *names, int fd)
{
	names->finder.offered_fd = fd;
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

static object_id later_variant(struct names *names, object_id object, uint32_t steps)
{
	struct object variant = *catalog_object(names->finder.catalog, object);

	variant.variant += steps;
	return catalog_add_object(names->finder.catalog, &variant);
}

/* When the inode was given other contents than this object's, or 0. */
static uint64_t overwritten_ns(struct binary *binary)
{
	struct held_file *file = binary->found.file;

	if (!file)
		return binary->found.changed_ns;
	return held_file_fd(file) < 0 && held_file_was_overwritten(file)
		       ? timespec_ns(held_file_status(file)->st_ctim)
		       : 0;
}

static object_id settle_file(struct names *names, object_id first)
{
	struct binary *original = names_binary(names, first);
	object_id current = original->successor ?: first;
	struct binary *binary = names_binary(names, current);
	uint64_t changed_ns = overwritten_ns(binary);

	if (!changed_ns || (!binary->found.file && names->mapped_ns < changed_ns))
		return current;
	original->successor = later_variant(names, current, 1);
	/* Mapped before the last change, so it may have held anything. */
	if (names->mapped_ns < changed_ns)
		binary_adopt(names_binary(names, original->successor),
			     (struct found_file){ FILE_REPLACED, NULL, NO_ROOT, changed_ns });
	return original->successor;
}

/* See use_up_variant. */
static void skip_used_variants(struct names *names, object_id first)
{
	const struct object *object = catalog_object(names->finder.catalog, first);
	uint32_t variant = MAX((uint32_t)map_get(&names->unused_variants, object->file_hash),
			       names->least_variant);

	if (variant && object->type == OBJECT_FILE)
		names_binary(names, first)->successor = later_variant(names, first, variant);
}

object_id names_settle_object(struct names *names, object_id object, uint64_t time_ns)
{
	if (!names->finder.options.live)
		return object;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	names->mapped_ns =
		clock_ns(CLOCK_REALTIME) - (time_ns && time_ns < now_ns ? now_ns - time_ns : 0);
	if (object && !*binary_slot(names, object))
		skip_used_variants(names, object);
	/* Files that were never mapped as code, which may be many, aren't followed. */
	return object && *binary_slot(names, object) ? settle_file(names, object) : object;
}

static void hold_file(struct names *names, struct binary *binary, int32_t pid,
		      const struct mapping *mapping)
{
	struct held_file *held = binary->found.file;

	if (binary->found.verdict == FILE_DAMAGED || overwritten_ns(binary) ||
	    held_file_fd(held) >= 0)
		return;
	binary->first_mapped_ns = binary->first_mapped_ns ?: mapped_ns(names);

	struct found_file found = find_mapped_file(&names->finder, binary->object, pid, mapping,
						   binary->first_mapped_ns);

	if (held)
		held_file_restore(held, found.file);
	else
		binary_adopt(binary, found);
}

void names_object_mapped(struct names *names, object_id object, int32_t pid,
			 const struct mapping *mapping)
{
	if (!names->finder.options.live)
		return;

	struct binary *binary = names_binary(names, object);

	if (binary->object->type == OBJECT_FILE) {
		hold_file(names, binary, pid, mapping);
	} else if (binary->object->type == OBJECT_VDSO && !binary->found.file) {
		struct held_file *file = find_mapped_vdso(&names->finder, pid, mapping);

		binary_adopt(binary, (struct found_file){ file ? FILE_FOUND : FILE_MISSING, file });
	}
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
		named->source =
			binary_lines(&names->finder, names_binary(names, site->object), address);
	return named->source;
}

string_id names_function_at(struct names *names, object_id object, uint64_t address)
{
	struct symbol symbol =
		binary_function(&names->finder, names_binary(names, object), address);

	return symbol.start == address ? symbol.name : 0;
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

void names_count_faults(struct names *names, const struct fault *faults, size_t count)
{
	for (size_t i = 0; i < count; i++)
		named_site(names, faults[i].site)->faults += faults[i].weight;
	for (size_t i = 0, length; names->generated && i < count; i += length) {
		length = fault_run_length(faults + i, count - i);
		generated_count_fault(names, &faults[i], (uint64_t)faults[i].weight * length);
	}
}

static bool lacks_source(struct names *names, object_id object)
{
	return names_binary(names, object)->object->type == OBJECT_KERNEL &&
	       !names->finder.options.live && !kernel_has_names(&names->kernel);
}

uint64_t names_list_shortfalls(struct names *names, shortfall_list *shortfalls)
{
	size_t objects = names->finder.catalog->objects.count;
	AUTO_FREE uint64_t *unnamed = memory_zeroed(objects, sizeof(*unnamed));
	uint64_t all_faults = 0;

	for (site_id id = 0; id < names->sites.count; id++) {
		const struct named_site *site = &names->sites.items[id];

		all_faults += site->faults;
		if (site->was_asked && !site->name.function)
			unnamed[catalog_site(names->finder.catalog, id)->object] += site->faults;
	}
	for (object_id id = 1; id < objects; id++) {
		const char *name = catalog_string(names->finder.catalog,
						  catalog_object(names->finder.catalog, id)->name);

		/* Nobody could supply the names of pgflt's own library. */
		if ((!unnamed[id] && !*binary_slot(names, id)) ||
		    text_equal(name ?: "", "memfd:" ALLOCATION_HELPER))
			continue;

		struct binary *binary = names_binary(names, id);

		VECTOR_PUSH(shortfalls,
			    (struct shortfall){ id, binary, binary->unnamed_faults + unnamed[id],
						lacks_source(names, id) });
	}
	return all_faults;
}

void names_finish(struct names *names)
{
	struct hint_totals totals = names->totals;
	shortfall_list shortfalls = { 0 };

	if (names->symfs_errno)
		gaps_warn(names->finder.gaps, GAP_NAMES, "cannot use --symfs %s: %s",
			  names->finder.options.symfs, strerror(names->symfs_errno));
	totals.faults += names_list_shortfalls(names, &shortfalls);
	hints_give(&names->finder, shortfalls.items, shortfalls.count, &totals);
	generated_advise(names, hints_fewest_faults(totals.faults));
	VECTOR_FREE(&shortfalls);
}

void names_add_code(struct names *names, site_id site, const struct code_name *name)
{
	struct named_site *named = named_site(names, site);

	named->name = *name;
	named->is_final = true;
}

void names_add_source(struct names *names, site_id site, struct source_lines lines)
{
	struct named_site *named = named_site(names, site);

	free((void *)named->source.lines);
	named->source =
		(struct source_lines){ memory_copy(lines.lines, lines.count * sizeof(*lines.lines)),
				       lines.count };
	named->has_source = true;
}

void names_add_layout(struct names *names, object_id object, const struct layout *layout)
{
	struct binary *binary = names_binary(names, object);
	struct layout *own = &binary->layout;
	struct build_id id = layout_build_id(layout);

	/* A search without the layout may have refused the right file. */
	binary->was_sought &= binary->found.file != NULL;
	layout_free(own);
	VECTOR_EACH(segment, &layout->segments)
		VECTOR_PUSH(&own->segments, *segment);
	VECTOR_EACH(section, &layout->sections)
		VECTOR_PUSH(&own->sections, *section);
	own->build_id_size = id.size;
	memcpy(own->build_id, id.bytes, sizeof(own->build_id));
}

void names_add_variable(struct names *names, object_id object, const struct symbol *variable)
{
	struct symbol_table *recorded = &names_binary(names, object)->recorded_variables;
	const struct symbol_entry *known = symbol_table_find(recorded, variable->start);

	/* Each piece of a recording gives it again. */
	if (!known || known->start != variable->start || known->name != variable->name)
		symbol_table_add(recorded, variable->start, variable->size, variable->name, 0);
}

void names_add_kernel(struct names *names, const struct kernel_identity *kernel)
{
	names->kernel.identity = *kernel;
	names->finder.is_from_running_build =
		!names->finder.options.live && kernel_is_running_build(&names->kernel);
}

void names_add_kernel_range(struct names *names, uint64_t start, uint64_t size, string_id module,
			    string_id function)
{
	kernel_add_range(&names->kernel, start, size, (struct kernel_range){ module, function });
}

void names_add_kallsyms(struct names *names, const char *path)
{
	struct finder *finder = &names->finder;

	if (!finder->options.kallsyms)
		finder->options.kallsyms =
			catalog_string(finder->catalog, catalog_add_string(finder->catalog, path));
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
