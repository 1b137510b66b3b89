#include "symbol/names.h"

#include "base/file.h"
#include "symbol/elf_symbols.h"
#include "symbol/kallsyms.h"

#include <fcntl.h>
#include <sys/stat.h>

struct binary {
	int fd;
	bool has_symbols;
	struct layout layout;
	struct symbol_table functions;
	struct symbol_table variables;
};

struct named_site {
	struct code_name name;
	struct source_lines source;
	bool has_name;
};

struct names {
	struct catalog *catalog;
	struct remarks *remarks;
	struct names_options options;
	VECTOR(struct binary *) binaries; /* By object. */
	VECTOR(struct named_site) sites;
	struct kernel_identity kernel;
};

struct names *names_create(struct catalog *catalog, struct remarks *remarks,
			   const struct names_options *options)
{
	struct names *names = NEW(struct names);

	*names = (struct names){ .catalog = catalog, .remarks = remarks, .options = *options };
	return names;
}

void names_destroy(struct names *names)
{
	VECTOR_EACH(binary, &names->binaries) {
		if (!*binary)
			continue;
		cleanup_close(&(*binary)->fd);
		layout_free(&(*binary)->layout);
		symbol_table_free(&(*binary)->functions);
		symbol_table_free(&(*binary)->variables);
		free(*binary);
	}
	VECTOR_EACH(site, &names->sites)
		free((void *)site->source.lines);
	VECTOR_FREE(&names->binaries);
	VECTOR_FREE(&names->sites);
	free(names);
}

static struct binary *binary_of(struct names *names, object_id object)
{
	struct binary **binary = VECTOR_AT(&names->binaries, object);

	if (!*binary) {
		*binary = NEW(struct binary);
		(*binary)->fd = -1;
	}
	return *binary;
}

void names_object_mapped(struct names *names, object_id id, int32_t pid,
			 const struct mapping *mapping)
{
	const struct object *object = catalog_object(names->catalog, id);
	struct binary *binary = binary_of(names, id);
	struct stat status;

	if (binary->fd >= 0 || object->type != OBJECT_FILE)
		return;

	AUTO_CLOSE int fd =
		file_open_regular(AT_FDCWD, catalog_string(names->catalog, object->path));

	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == object->identity.inode &&
	    layout_read(fd, &binary->layout))
		binary->fd = take_fd(&fd);
}

static struct binary *binary_with_symbols(struct names *names, object_id object)
{
	struct binary *binary = binary_of(names, object);

	if (binary->has_symbols)
		return binary;
	binary->has_symbols = true;
	if (catalog_object(names->catalog, object)->type == OBJECT_KERNEL) {
		const char *path = names->options.kallsyms
					   ?: names->options.live ? "/proc/kallsyms"
								  : NULL;
		struct error *error = path ? kallsyms_read(path, &binary->functions) : NULL;

		if (error)
			remark(names->remarks, REMARK_NOTE, "no kernel names: %s", error->message);
		error_free(error);
	} else if (binary->fd >= 0) {
		elf_read_symbols(binary->fd, &binary->functions, &binary->variables);
		elf_read_sections(binary->fd, &names->catalog->strings, &binary->layout);
	}
	return binary;
}

const struct layout *names_segments(struct names *names, object_id object)
{
	const struct layout *layout = &binary_of(names, object)->layout;

	return layout->segments.count ? layout : NULL;
}

const struct layout *names_layout(struct names *names, object_id object)
{
	binary_with_symbols(names, object);
	return names_segments(names, object);
}

static struct code_name find_code_name(struct names *names, const struct site *site)
{
	const struct object *object = catalog_object(names->catalog, site->object);
	struct code_name name = { .address = site->offset, .object = object->name };
	struct binary *binary = binary_with_symbols(names, site->object);

	if (object->type == OBJECT_KERNEL ||
	    layout_code_address(&binary->layout, site->offset, &name.address)) {
		struct symbol symbol =
			symbol_table_find(&binary->functions, name.address - site->is_return,
					  &names->catalog->strings);

		name.function = symbol.name;
		name.function_offset = symbol.name ? name.address - symbol.start : 0;
	}
	return name;
}

struct code_name names_code(struct names *names, site_id site)
{
	struct named_site *named = VECTOR_AT(&names->sites, site);

	if (!named->has_name)
		named->name = find_code_name(names, catalog_site(names->catalog, site));
	named->has_name = true;
	return named->name;
}

struct data_name names_data(struct names *names, mapping_id id, uint64_t address)
{
	const struct mapping *mapping = catalog_mapping(names->catalog, id);

	if (!(mapping->flags & MAPPING_LOADED))
		return (struct data_name){ 0 };

	struct binary *binary = binary_with_symbols(names, mapping->object);
	struct data_name name = { .address = address - mapping->bias };
	const struct section *section = layout_section(&binary->layout, name.address);

	name.section = section ? section->name : 0;
	name.variable =
		symbol_table_find(&binary->variables, name.address, &names->catalog->strings);
	return name;
}

struct source_lines names_source(struct names *names, site_id site)
{
	return VECTOR_AT(&names->sites, site)->source;
}

void names_finish(struct names *names)
{
	if (!HAVE_ELF && names->sites.count)
		remark(names->remarks, REMARK_NOTE,
		       "this build has no function names\ninstall libelf-dev and build again");
}

void names_learn_code(struct names *names, site_id site, const struct code_name *name)
{
	struct named_site *named = VECTOR_AT(&names->sites, site);

	named->name = *name;
	named->has_name = true;
}

void names_learn_source(struct names *names, site_id site, struct source_lines lines)
{
	struct named_site *named = VECTOR_AT(&names->sites, site);

	free((void *)named->source.lines);
	named->source =
		(struct source_lines){ memory_copy(lines.lines, lines.count * sizeof(*lines.lines)),
				       lines.count };
}

void names_learn_layout(struct names *names, object_id object, const struct layout *layout)
{
	struct layout *own = &binary_of(names, object)->layout;

	layout_free(own);
	VECTOR_EACH(segment, &layout->segments)
		VECTOR_PUSH(&own->segments, *segment);
	VECTOR_EACH(section, &layout->sections)
		VECTOR_PUSH(&own->sections, *section);
	own->build_id_size = layout->build_id_size;
	memcpy(own->build_id, layout->build_id, sizeof(own->build_id));
}

void names_learn_variable(struct names *names, object_id object, const struct symbol *variable)
{
	symbol_table_add(&binary_of(names, object)->variables, variable->start, variable->size,
			 catalog_string(names->catalog, variable->name), 0);
}

int names_open_file(struct names *names, object_id object)
{
	return fcntl(binary_of(names, object)->fd, F_DUPFD_CLOEXEC, 0);
}

int names_open_debug_file(struct names *names, object_id object)
{
	return -1;
}

void names_learn_kernel(struct names *names, const struct kernel_identity *kernel)
{
	names->kernel = *kernel;
}

void names_learn_kernel_range(struct names *names, uint64_t start, uint64_t size, string_id module,
			      string_id function)
{
}
