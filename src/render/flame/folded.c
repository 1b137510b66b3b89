#include "render/flame/flame_graph.h"

typedef VECTOR(uint32_t) flame_path;

static void add_frames(struct buffer *out, const struct flames *flames, uint32_t id,
		       flame_path *path)
{
	for (path->count = 0; id != FLAME_ROOT; id = flames_at(flames, id)->parent)
		VECTOR_PUSH(path, id);
	for (size_t i = path->count; i--;) {
		const char *name =
			strings_get(&flames->names, flames_at(flames, path->items[i])->function);

		for (; *name; name++) {
			if (*name == ';')
				buffer_text(out, "\\x3b");
			else
				buffer_char(out, *name);
		}
		buffer_char(out, i ? ';' : ' ');
	}
}

struct error *flames_write_folded(struct stream *stream, const struct flames *flames,
				  const struct flame_style *style)
{
	struct buffer *out = &stream->buffer;
	struct error *error = NULL;
	flame_path path = { 0 };

	for (uint32_t id = FLAME_ROOT + 1; id < flames->tree.nodes.count && !error; id++) {
		const struct call_node *node = flames_at(flames, id);
		uint64_t before = cost_value(node->own[SIDE_OLD], style->by_stall);
		uint64_t after = cost_value(node->own[SIDE_NEW], style->by_stall);

		if (!before && !after)
			continue;
		add_frames(out, flames, id, &path);
		if (style->differential) {
			buffer_decimal(out, before);
			buffer_char(out, ' ');
		}
		buffer_decimal(out, after);
		buffer_char(out, '\n');
		error = stream_drain(stream);
	}
	VECTOR_FREE(&path);
	return error;
}
