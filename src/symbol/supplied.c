/* What a saved input itself says of names, which comes before any file. */
#include "symbol/names_state.h"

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
