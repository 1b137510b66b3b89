#include "cmd/check/call_links.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/code_roles.h"
#include "symbol/function_name.h"

#include <elf.h>

void call_links_init(struct call_links *links, struct trace *trace)
{
	*links = (struct call_links){ trace };
	unwind_cache_init(&links->cache, trace->names, &trace->catalog);
}

void call_links_free(struct call_links *links)
{
	unwind_cache_free(&links->cache);
	map_free(&links->word_sizes);
	map_free(&links->callees);
}

static struct code_place place_of(const struct call_links *links, site_id id)
{
	const struct site *site = catalog_site(&links->trace->catalog, id);

	return (struct code_place){ site->object, site->offset - site->is_return };
}

/* NULL unless the site's file can be read and unwound. */
static const struct unwind_machine *machine_of(struct call_links *links, site_id site)
{
	enum { UNREADABLE = 1 };
	struct trace *trace = links->trace;
	object_id object = place_of(links, site).object;
	uint8_t class;

	if (!map_get(&links->word_sizes, object)) {
		AUTO_CLOSE int fd = names_open_file(trace->names, object);

		map_set(&links->word_sizes, object,
			fd < 0 || !file_read_at(fd, EI_CLASS, &class, 1) ? UNREADABLE
			: class == ELFCLASS32				 ? 4
									 : 8);
	}

	uint64_t size = map_get(&links->word_sizes, object);

	return size == UNREADABLE
		       ? NULL
		       : unwind_machine_for(trace_string(trace, trace->info.arch), size == 4);
}

static const struct unwind_rule *rule_at(struct call_links *links, site_id site)
{
	const struct unwind_machine *machine = machine_of(links, site);

	return machine ? unwind_cache_rule(&links->cache, machine, place_of(links, site)) : NULL;
}

static const char *function_at(const struct call_links *links, site_id site)
{
	return trace_string(links->trace, names_code(links->trace->names, site).function) ?: "";
}

const char *call_links_callee(struct call_links *links, site_id caller)
{
	if (!map_get(&links->callees, caller)) {
		const struct unwind_machine *machine = machine_of(links, caller);
		string_id callee =
			machine && catalog_site(&links->trace->catalog, caller)->is_return
				? unwind_cache_callee(&links->cache, machine,
						      place_of(links, caller))
				: 0;

		map_set(&links->callees, caller, callee + UINT64_C(1));
	}
	return trace_string(links->trace, (string_id)(map_get(&links->callees, caller) - 1));
}

bool call_links_are_direct(struct call_links *links, site_id inner, site_id caller)
{
	const char *callee = call_links_callee(links, caller);
	const char *function = function_at(links, inner);

	if (!callee)
		return false;

	size_t length = text_ends(callee, "@plt") ? strlen(callee) - strlen("@plt")
						  : function_name_plain(callee);

	return text_equal(callee, function) ||
	       (length == function_name_plain(function) && memcmp(callee, function, length) == 0);
}

bool call_links_is_entry(struct call_links *links, site_id site)
{
	/* For where there is no table to say so: in musl, in Go, and in files that are gone. */
	static const char entries[] =
		"_start,_dl_start_user,clone,clone3,__clone,__clone3,"
		"thread_start,__start_context,runtime.goexit*,runtime.rt0_go*,"
		"runtime.clone*,_rt0_*";
	const struct unwind_rule *rule = rule_at(links, site);

	if (rule ? rule->is_outermost
		 /* On x86, glibc's loader has a table for all but its first instructions. */
		 : HAVE_ELF && machine_of(links, site) &&
			    object_is_loader(links->trace, place_of(links, site).object) &&
			    catalog_site(&links->trace->catalog, site)->is_return &&
			    !*function_at(links, site))
		return true;
	return text_matches_any(entries, function_at(links, site));
}

bool call_links_are_sound(struct call_links *links, stack_id stack, const struct frame *outermost)
{
	const struct catalog *catalog = &links->trace->catalog;
	bool is_within = true, is_sound = true;

	/* pgflt's own stacks are short rather than wrong. */
	if (trace_source_has(links->trace, SOURCE_KNOWS_MACHINE))
		return true;
	STACK_EACH(frame, catalog, stack) {
		const struct frame *caller = catalog_frame(catalog, frame->caller);
		object_id object = place_of(links, frame->site).object;

		is_within &= frame != outermost;
		if (!frame->caller || catalog_object(catalog, object)->type == OBJECT_KERNEL)
			continue;

		const struct unwind_rule *rule = rule_at(links, frame->site);

		if (rule && rule->has_frame_record)
			continue;
		/* Only unwind tables lead from code without a frame pointer to a thread's start. */
		if (rule && !caller->caller && call_links_is_entry(links, caller->site))
			return true;
		is_sound &= !is_within || call_links_are_direct(links, frame->site, caller->site);
	}
	return is_sound;
}
