#include "query/flames.h"

#include "base/text.h"

struct builder {
	struct flames *flames;
	struct trace *trace;
	struct buffer text;
	VECTOR(string_id) site_names;
	VECTOR(site_id) sites;
};

static uint32_t child_of(struct flames *flames, uint32_t parent, string_id name,
			 enum flame_type type)
{
	uint32_t id = table_intern(&flames->nodes, &(struct flame){ parent, name });
	struct flame *node = flames_at(flames, id);

	node->type = type;
	node->depth = parent ? flames_at(flames, parent)->depth + 1 : 0;
	return id;
}

void flames_init(struct flames *flames)
{
	*flames = (struct flames){ 0 };
	table_init(&flames->nodes, sizeof(struct flame), offsetof(struct flame, type));
	child_of(flames, 0, strings_add(&flames->names, "all"), FLAME_COMMAND);
}

void flames_free(struct flames *flames)
{
	strings_free(&flames->names);
	table_free(&flames->nodes);
}

static string_id add_name(struct builder *builder, string_id id)
{
	const char *text = trace_string(builder->trace, id);

	builder->text.size = 0;
	text_printable(&builder->text, text && *text ? text : "?");
	return strings_add(&builder->flames->names, buffer_string(&builder->text));
}

static uint32_t descend(struct builder *builder, uint32_t node, site_id site)
{
	struct trace *trace = builder->trace;
	object_id object = catalog_site(&trace->catalog, site)->object;
	enum flame_type type = catalog_object(&trace->catalog, object)->type == OBJECT_KERNEL
				       ? FLAME_KERNEL
				       : FLAME_USER;
	string_id *name = VECTOR_AT(&builder->site_names, site);

	if (!*name) {
		builder->text.size = 0;
		frame_name(&builder->text, trace, site);
		*name = strings_add(&builder->flames->names, buffer_string(&builder->text));
	}
	node = child_of(builder->flames, node, *name, type);
	if (trace->needs.source_lines) {
		struct source_lines source = names_source(trace->names, site);

		for (size_t i = source.count; i > 1; i--)
			node = child_of(builder->flames, node,
					add_name(builder, source.lines[i - 2].function), type);
	}
	return node;
}

static uint32_t leaf_of(struct builder *builder, const struct stack_total *total, bool has_stacks)
{
	struct flames *flames = builder->flames;
	const struct catalog *catalog = &builder->trace->catalog;
	uint32_t node = child_of(flames, FLAME_ROOT, add_name(builder, total->comm), FLAME_COMMAND);

	builder->sites.count = 0;
	for (stack_id id = total->stack; id; id = catalog_frame(catalog, id)->caller)
		VECTOR_PUSH(&builder->sites, catalog_frame(catalog, id)->site);
	if (!total->stack)
		VECTOR_PUSH(&builder->sites, total->site);
	if (!total->stack && has_stacks)
		node = child_of(flames, node, strings_add(&flames->names, NO_STACK_FRAME),
				FLAME_NO_STACK);
	for (size_t i = builder->sites.count; i--;)
		node = descend(builder, node, builder->sites.items[i]);
	return node;
}

static void add_weight(struct flame_weight *sum, struct flame_weight more)
{
	sum->faults += more.faults;
	sum->stall_ns += more.stall_ns;
}

void flames_add(struct flames *flames, const struct stack_totals *totals, enum side side,
		uint32_t *leaves)
{
	struct builder builder = { flames, totals->trace };

	for (uint32_t id = 1; id < totals->table.count; id++) {
		const struct stack_total *total = stack_totals_at(totals, id);
		uint32_t leaf = leaf_of(&builder, total, stack_totals_has_stacks(totals));

		add_weight(&flames_at(flames, leaf)->own[side],
			   (struct flame_weight){ total->faults, total->stall_ns });
		if (leaves)
			leaves[id] = leaf;
	}
	buffer_free(&builder.text);
	VECTOR_FREE(&builder.site_names);
	VECTOR_FREE(&builder.sites);
}

static int compare_last_name_first(const void *left, const void *right, void *context)
{
	const struct flames *flames = context;

	return strcmp(
		strings_get(&flames->names, flames_at(flames, *(const uint32_t *)right)->name),
		strings_get(&flames->names, flames_at(flames, *(const uint32_t *)left)->name));
}

void flames_finish(struct flames *flames)
{
	AUTO_FREE uint32_t *ids = memory_zeroed(flames->nodes.count, sizeof(*ids));
	size_t count = 0;

	for (uint32_t id = flames->nodes.count; --id;) {
		struct flame *node = flames_at(flames, id);

		for (size_t side = 0; side < SIDES; side++) {
			add_weight(&node->total[side], node->own[side]);
			if (node->parent)
				add_weight(&flames_at(flames, node->parent)->total[side],
					   node->total[side]);
		}
		if (node->parent)
			ids[count++] = id;
	}
	qsort_r(ids, count, sizeof(*ids), compare_last_name_first, flames);
	for (size_t i = 0; i < count; i++) {
		struct flame *node = flames_at(flames, ids[i]);
		struct flame *parent = flames_at(flames, node->parent);

		node->next_sibling = parent->first_child;
		parent->first_child = ids[i];
	}
}
