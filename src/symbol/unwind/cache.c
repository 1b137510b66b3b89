#include "symbol/unwind/cache.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/unwind/dwarf.h"
#include "symbol/unwind/exidx.h"

#include <elf.h>

/* In the order in which they are tried. */
enum frames_source { OWN_EH_FRAME, OWN_DEBUG_FRAME, SEPARATE_DEBUG_FRAME, FRAMES_SOURCES };
enum { IS_CALL = 1, IS_NO_CALL };

struct unwind_object {
	const struct unwind_machine *machine; /* That of the first thread to run it. */
	struct dwarf_frames *frames[FRAMES_SOURCES];
	bool opened[FRAMES_SOURCES];
	bool has_file;
	struct map rules; /* By offset. */
	struct map calls;
	struct map uses; /* enum operand_use, plus one. */
};

static struct unwind_rule no_rule;

static void release_object(void *item)
{
	struct unwind_object *object = item;

	MAP_EACH(entry, &object->rules)
		if (entry->pointer != &no_rule)
			free(entry->pointer);
	map_free(&object->rules);
	map_free(&object->calls);
	map_free(&object->uses);
	for (size_t i = 0; i < FRAMES_SOURCES; i++)
		unwind_dwarf_close(object->frames[i]);
}

void unwind_cache_init(struct unwind_cache *cache, struct names *names, struct catalog *catalog)
{
	*cache = (struct unwind_cache){ names, catalog, .objects.table.release = release_object };
}

void unwind_cache_free(struct unwind_cache *cache)
{
	SIDE_FREE(&cache->objects);
}

static bool is_generated(const struct unwind_cache *cache, struct code_place place)
{
	return catalog_object(cache->catalog, place.object)->type == OBJECT_JIT;
}

static struct unwind_object *
object_at(struct unwind_cache *cache, const struct unwind_machine *machine, struct code_place place)
{
	if (!place.object || is_generated(cache, place))
		return NULL;

	struct unwind_object *object =
		SIDE_AT(&cache->objects, &cache->catalog->objects, place.object);

	if (!object->machine) {
		AUTO_CLOSE int fd = names_open_file(cache->names, place.object);

		object->machine = machine;
		object->has_file = fd >= 0;
	}
	return object->machine == machine ? object : NULL;
}

static struct dwarf_frames *frames_of(struct unwind_cache *cache, object_id id,
				      enum frames_source source)
{
	struct unwind_object *object = &cache->objects.items[id];

	if (!object->opened[source]) {
		AUTO_CLOSE int fd = source == SEPARATE_DEBUG_FRAME
					    ? names_open_debug_file(cache->names, id)
					    : names_open_file(cache->names, id);

		object->frames[source] = unwind_dwarf_open(
			fd, source == OWN_EH_FRAME ? SECTION_EH_FRAME : SECTION_DEBUG_FRAME,
			object->machine);
		object->opened[source] = true;
	}
	return object->frames[source];
}

static bool read_code(struct unwind_cache *cache, object_id id, uint64_t offset,
		      uint8_t code[CALL_BYTES])
{
	AUTO_CLOSE int fd = names_open_file(cache->names, id);

	return fd >= 0 && file_read_at(fd, offset - catalog_object(cache->catalog, id)->start, code,
				       CALL_BYTES);
}

/* arm64's signal trampoline has no table, so it is known by its code. */
static bool arm64_signal_rule(struct unwind_cache *cache, const struct unwind_machine *machine,
			      struct code_place place, struct unwind_rule *rule)
{
	/* mov x8, #__NR_rt_sigreturn; svc #0 */
	static const uint8_t trampoline[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 };
	/* Past the siginfo, the start of the ucontext, and the fault's address. */
	enum { SAVED_REGISTERS = 128 + 176 + 8 };
	uint8_t code[CALL_BYTES];

	if (!read_code(cache, place.object, place.offset + 1, code) ||
	    memcmp(code, trampoline, sizeof(code)) != 0)
		return false;
	*rule = (struct unwind_rule){ .cfa = { .how = UNWIND_FROM_REGISTER, .from = machine->sp },
				      .return_register = machine->pc,
				      .is_signal = true,
				      .values = rule->values };
	for (unsigned i = 0; i < machine->register_count; i++)
		unwind_rule_save(rule, i, (int32_t)(SAVED_REGISTERS + i * machine->word_size));
	return true;
}

/* _init and its kin have no table, and are often the first code on their page to run. */
static bool entry_rule(struct unwind_cache *cache, const struct unwind_machine *machine,
		       object_id object, uint64_t address, struct unwind_rule *rule)
{
	const struct section *section = layout_section(names_layout(cache->names, object), address);
	bool starts_section = section && section->address == address &&
			      text_matches_any(".init,.fini",
					       catalog_string(cache->catalog, section->name) ?: "");

	if (!starts_section && !names_function_at(cache->names, object, address))
		return false;
	unwind_rule_at_entry(machine, rule);
	return true;
}

/* With a link register, a function that has a frame keeps its return address at the bottom. */
static bool go_rule(struct unwind_cache *cache, const struct unwind_machine *machine,
		    object_id object, uint64_t address, struct unwind_rule *rule)
{
	int64_t size = names_go_frame_size(cache->names, object, address);

	if (size < 0 || size > INT32_MAX / 2)
		return false;
	unwind_rule_at_entry(machine, rule);
	rule->cfa.offset += (int32_t)size;
	if (size && machine->link != NO_REGISTER)
		unwind_rule_save(rule, machine->link, (int32_t)-size);
	return true;
}

static bool find_rule(struct unwind_cache *cache, const struct unwind_machine *machine,
		      struct code_place place, struct unwind_rule *rule)
{
	const struct layout *layout = names_segments(cache->names, place.object);
	uint64_t address;

	if (!layout || !layout_code_address(layout, place.offset, &address))
		return false;
	if (machine->elf_machine == EM_AARCH64 && arm64_signal_rule(cache, machine, place, rule))
		return true;
	for (enum frames_source source = 0; source < FRAMES_SOURCES; source++)
		if (unwind_dwarf_rule(frames_of(cache, place.object, source), address, rule))
			return true;
	if (cache->reads_go_tables && go_rule(cache, machine, place.object, address, rule))
		return true;
	if (machine->elf_machine != EM_ARM)
		return entry_rule(cache, machine, place.object, address, rule);

	AUTO_CLOSE int fd = names_open_file(cache->names, place.object);

	layout = names_layout(cache->names, place.object);
	return fd >= 0 && layout &&
	       unwind_exidx_rule(fd, catalog_object(cache->catalog, place.object)->start, layout,
				 &cache->catalog->strings, address, rule);
}

/* One allocation, with its values after it. */
static struct unwind_rule *copy_rule(const struct unwind_rule *rule)
{
	size_t size = rule->count * sizeof(*rule->values);
	struct unwind_rule *copy = memory_zeroed(1, sizeof(*rule) + size);

	*copy = *rule;
	copy->values = memcpy(copy + 1, rule->values, size);
	return copy;
}

const struct unwind_rule *unwind_cache_rule(struct unwind_cache *cache,
					    const struct unwind_machine *machine,
					    struct code_place place)
{
	struct unwind_object *object = object_at(cache, machine, place);

	if (!object)
		return NULL;

	struct unwind_rule *cached = map_get_pointer(&object->rules, place.offset);

	if (!cached) {
		struct unwind_rule rule = UNWIND_RULE_WITH_ROOM;

		cached = find_rule(cache, machine, place, &rule) ? copy_rule(&rule) : &no_rule;
		map_set_pointer(&object->rules, place.offset, cached);
	}
	return cached == &no_rule ? NULL : cached;
}

static struct code_name name_of_call(struct unwind_cache *cache, struct code_place place)
{
	struct site call = { place.offset + 1, place.object, .is_return = true };

	return names_code(cache->names, catalog_add_site(cache->catalog, &call));
}

bool unwind_cache_is_trampoline(struct unwind_cache *cache, struct code_place place,
				struct code_place callee)
{
	enum { LONGEST_UNTIL_CALL = 16 };

	if (!is_generated(cache, place) || is_generated(cache, callee))
		return false;

	struct code_name name = name_of_call(cache, place);

	if (name.function)
		return name.function_offset <= LONGEST_UNTIL_CALL &&
		       text_starts(catalog_string(cache->catalog, name.function), "py::");
	/* Its name may not be written yet. Nothing else generated calls the interpreter. */
	return text_starts(catalog_string(cache->catalog, name_of_call(cache, callee).function)
				   ?: "",
			   "_PyEval_EvalFrameDefault");
}

bool unwind_cache_lacks_file(struct unwind_cache *cache, struct code_place place)
{
	return place.object < cache->objects.count && cache->objects.items[place.object].machine &&
	       !cache->objects.items[place.object].has_file;
}

bool unwind_cache_may_be_call(struct unwind_cache *cache, const struct unwind_machine *machine,
			      struct code_place place)
{
	struct unwind_object *object = object_at(cache, machine, place);
	uint8_t code[CALL_BYTES];

	if (!object)
		return true;
	if (!map_get(&object->calls, place.offset))
		map_set(&object->calls, place.offset,
			read_code(cache, place.object, place.offset + 1 - CALL_BYTES, code) &&
					!unwind_ends_with_call(machine, code)
				? IS_NO_CALL
				: IS_CALL);
	return map_get(&object->calls, place.offset) == IS_CALL;
}

string_id unwind_cache_callee(struct unwind_cache *cache, const struct unwind_machine *machine,
			      struct code_place place)
{
	const struct layout *layout = names_segments(cache->names, place.object);
	uint8_t code[CALL_BYTES];
	uint64_t address;
	int64_t distance;

	if (!layout || !layout_code_address(layout, place.offset, &address) ||
	    !read_code(cache, place.object, place.offset + 1 - CALL_BYTES, code) ||
	    !unwind_direct_call(machine, code, &distance))
		return 0;
	return names_function_at(cache->names, place.object, address + 1 + (uint64_t)distance);
}

enum operand_use unwind_cache_use(struct unwind_cache *cache, const struct unwind_machine *machine,
				  struct code_place place)
{
	struct unwind_object *object = object_at(cache, machine, place);
	uint64_t known = object ? map_get(&object->uses, place.offset) : USE_UNKNOWN + 1;
	uint8_t code[CALL_BYTES];

	if (!known) {
		known = 1 + (read_code(cache, place.object, place.offset, code)
				     ? operand_use_of(machine, reader_over(code, sizeof(code)))
				     : USE_UNKNOWN);
		map_set(&object->uses, place.offset, known);
	}
	return (enum operand_use)(known - 1);
}
