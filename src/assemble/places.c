#include "assemble/places.h"

#include "base/text.h"
#include "symbol/names.h"

enum { MOST_PLACES = 8192 };

/* Gives whether any frame has a name. */
static bool spell(struct trace *trace, const struct callchain *stack, struct buffer *text)
{
	bool has_names = false;

	for (uint32_t i = 0; i < stack->kernel_depth; i++) {
		const char *function = trace_string(
			trace, names_kernel_function(trace->names, stack->ips[i] - (i != 0)));

		/* The tracer's own frames come first, and differ by engine. */
		if (function && kernel_wait_is_tracing(function)) {
			text->size = 0;
			continue;
		}
		buffer_format(text, "%s%s", text->size ? ";" : "", function ?: "?");
		has_names |= function != NULL;
		if (function && kernel_wait_is_entry(function))
			break;
	}
	return has_names;
}

static struct place describe(struct trace *trace, const struct callchain *stack, bool sleeps)
{
	AUTO_BUFFER text = { 0 };

	if (!spell(trace, stack, &text))
		return (struct place){ .wait.cause = CAUSE_UNKNOWN };

	const char *name = buffer_string(&text);
	struct place place = { kernel_wait_at(name), !text_ends(name, "?") };

	if (sleeps || place.wait.is_queued)
		place.name = catalog_add_string(&trace->catalog, name);
	if (place.wait.unlocks)
		place.call = kernel_wait_call(&trace->catalog.strings, name);
	return place;
}

struct place places_find(struct places *places, const struct callchain *stack, bool sleeps)
{
	uint64_t hash = hash_bytes(stack->ips, stack->kernel_depth * sizeof(*stack->ips)) + sleeps;
	uint64_t number = map_get(&places->by_hash, hash);

	if (number)
		return places->known.items[number - 1];
	if (places->known.count == MOST_PLACES)
		places_free(places);

	struct place place = describe(places->trace, stack, sleeps);

	VECTOR_PUSH(&places->known, place);
	map_set(&places->by_hash, hash, places->known.count);
	return place;
}

void places_free(struct places *places)
{
	map_free(&places->by_hash);
	VECTOR_FREE(&places->known);
}
