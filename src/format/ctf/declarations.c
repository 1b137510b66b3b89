#include "format/ctf/declarations.h"

#include "base/map.h"
#include "base/memory.h"
#include "format/ctf/json.h"

/* As LTTng, since 2.8, and pgflt write packets. */
static const struct ctf_packet_layout lttng_layout = { 48, 56, 84, false };

static bool next_fragment(struct reader *text, const char *type, struct reader *fragment)
{
	while (ctf_json_next(text, fragment))
		if (ctf_json_is(ctf_json_member(*fragment, "type"), type))
			return true;
	return false;
}

static struct reader trace_class(const char *metadata)
{
	struct reader text = reader_over(metadata, strlen(metadata));
	struct reader fragment;

	return next_fragment(&text, "trace-class", &fragment) ? fragment : (struct reader){ 0 };
}

bool ctf_declares_faults(const char *metadata)
{
	return strstr(metadata, "page_fault_user\"") || strstr(metadata, "page_fault_kernel\"");
}

bool ctf_declares_durations(const char *metadata)
{
	return strstr(metadata, ctf_is_version_2(metadata) ? "duration_ns\"" : "duration_ns;");
}

bool ctf_is_kernel_trace(const char *metadata)
{
	if (!ctf_is_version_2(metadata))
		return strstr(metadata, "domain = \"kernel\"");

	struct reader environment = ctf_json_member(trace_class(metadata), "environment");

	return ctf_json_is(ctf_json_member(environment, "domain"), "kernel");
}

static bool have_same(struct reader a, struct reader b, const char *key)
{
	return ctf_json_equal(ctf_json_member(a, key), ctf_json_member(b, key));
}

bool ctf_is_same_trace(const char *a, const char *b)
{
	static const char key[] = "uuid = \"";

	if (ctf_is_version_2(a) != ctf_is_version_2(b))
		return false;
	if (ctf_is_version_2(a)) {
		struct reader first = trace_class(a);
		struct reader second = trace_class(b);

		return ctf_json_member(first, "uid").left && have_same(first, second, "uid") &&
		       have_same(first, second, "name") && have_same(first, second, "namespace");
	}
	/* The first in the text is the trace's. */
	a = strstr(a, key);
	b = strstr(b, key);
	return a && b && strncmp(a, b, strcspn(a, ";")) == 0;
}

/* lttng-modules names its packets' structures, and some of their members, through aliases. */
static struct reader resolve(const struct map *aliases, struct reader class)
{
	if (!class.left || *class.next != '"')
		return class;

	const struct reader *found = map_get_pointer(aliases, hash_bytes(class.next, class.left));

	return found ? *found : (struct reader){ 0 };
}

static void add_alias(struct map *aliases, struct reader fragment)
{
	struct reader name = ctf_json_member(fragment, "name");
	struct reader class = resolve(aliases, ctf_json_member(fragment, "field-class"));

	if (name.left)
		*(struct reader *)map_get_or_new(aliases, hash_bytes(name.next, name.left),
						 sizeof(class)) = class;
}

static bool has_role(struct reader class, const char *wanted)
{
	struct reader roles = ctf_json_items(ctf_json_member(class, "roles"));

	for (struct reader role; ctf_json_next(&roles, &role);)
		if (ctf_json_is(role, wanted))
			return true;
	return false;
}

/* 0 unless it is a fixed number of whole bytes. */
static uint64_t bytes_of(struct reader class)
{
	struct reader type = ctf_json_member(class, "type");
	uint64_t length = ctf_json_number(ctf_json_member(class, "length"));

	if (ctf_json_is(type, "static-length-blob") || ctf_json_is(type, "static-length-string"))
		return length;
	return reader_accept_text(&type, "\"fixed-length-") && length % 8 == 0 ? length / 8 : 0;
}

static uint64_t alignment_of(struct reader class, const char *key)
{
	return MAX(ctf_json_number(ctf_json_member(class, key)) / 8, 1);
}

static uint64_t round_up(uint64_t at, uint64_t alignment)
{
	return (at + alignment - 1) / alignment * alignment;
}

static bool next_member(const struct map *aliases, struct reader *members, struct reader *class)
{
	if (!ctf_json_next(members, class))
		return false;
	*class = resolve(aliases, ctf_json_member(*class, "field-class"));
	return true;
}

/* Lays a structure out after `head_bytes`. False if its members have no fixed places. */
static bool add_structure(const struct map *aliases, struct reader structure,
			  struct ctf_packet_layout *layout)
{
	struct reader members = ctf_json_items(ctf_json_member(structure, "member-classes"));
	uint64_t alignment = alignment_of(structure, "minimum-alignment");
	struct reader class;

	for (struct reader ahead = members; next_member(aliases, &ahead, &class);)
		alignment = MAX(alignment, alignment_of(class, "alignment"));
	for (uint64_t at = round_up(layout->head_bytes, alignment);
	     next_member(aliases, &members, &class); at = layout->head_bytes) {
		uint64_t bytes = bytes_of(class);

		at = round_up(at, alignment_of(class, "alignment"));
		if (!bytes || bytes > CTF_MAX_PACKET_HEAD || at + bytes > CTF_MAX_PACKET_HEAD ||
		    (!at && !has_role(class, "packet-magic-number")))
			return false;
		if (bytes == sizeof(uint64_t) && has_role(class, "packet-content-length"))
			layout->content_size_at = (uint32_t)at;
		if (bytes == sizeof(uint64_t) && has_role(class, "packet-total-length"))
			layout->packet_size_at = (uint32_t)at;
		layout->head_bytes = (uint32_t)(at + bytes);
	}
	return true;
}

/* Every class of stream must agree with the others, since a file doesn't show its class by name. */
static bool lay_out_streams(const struct map *aliases, const char *metadata,
			    struct ctf_packet_layout *common)
{
	struct reader text = reader_over(metadata, strlen(metadata));
	struct reader class = ctf_json_member(trace_class(metadata), "packet-header-field-class");
	struct ctf_packet_layout header = { .is_declared = true };

	if (!add_structure(aliases, resolve(aliases, class), &header))
		return false;
	for (struct reader stream; next_fragment(&text, "data-stream-class", &stream);) {
		struct ctf_packet_layout layout = header;

		class = ctf_json_member(stream, "packet-context-field-class");
		if (!add_structure(aliases, resolve(aliases, class), &layout) ||
		    !layout.content_size_at || !layout.packet_size_at ||
		    (common->is_declared && (layout.content_size_at != common->content_size_at ||
					     layout.packet_size_at != common->packet_size_at)))
			return false;
		layout.head_bytes = MAX(layout.head_bytes, common->head_bytes);
		*common = layout;
	}
	return common->is_declared;
}

static struct ctf_packet_layout layout_of_version_2(const char *metadata)
{
	struct reader text = reader_over(metadata, strlen(metadata));
	struct ctf_packet_layout layout = { 0 };
	struct map aliases = { 0 };

	for (struct reader alias; next_fragment(&text, "field-class-alias", &alias);)
		add_alias(&aliases, alias);

	bool is_fixed = lay_out_streams(&aliases, metadata, &layout);

	map_free_pointers(&aliases, free);
	return is_fixed ? layout : lttng_layout;
}

struct ctf_packet_layout ctf_packet_layout(const char *metadata)
{
	struct ctf_packet_layout layout = lttng_layout;

	if (ctf_is_version_2(metadata))
		return layout_of_version_2(metadata);
	layout.is_declared = strstr(metadata, "uint32_t stream_id;") &&
			     strstr(metadata, "uint64_t stream_instance_id;");
	return layout;
}
