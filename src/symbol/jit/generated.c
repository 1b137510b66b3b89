#include "symbol/jit/generated.h"

#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/jit/state.h"

#include <inttypes.h>

#define RECHECK_NS NS_PER_MS
/* By this long after a fork, it is known which of the parent's names hold. */
#define SETTLING_NS (100 * NS_PER_MS)

static void release_process(void *process)
{
	jit_process_release(*(struct jit_process **)process);
}

static struct generated *generated_of(struct names *names)
{
	if (!names->generated) {
		names->generated = NEW(struct generated);
		names->generated->processes.table.release = release_process;
	}
	return names->generated;
}

static struct jit_process **process_slot(struct names *names, object_id object)
{
	struct generated *generated = generated_of(names);

	return SIDE_AT(&generated->processes, &names->finder.catalog->objects, object);
}

struct jit_process *generated_process(struct names *names, object_id object)
{
	struct jit_process **process = process_slot(names, object);

	if (!*process)
		*process = jit_process_create(&names->finder,
					      catalog_object(names->finder.catalog, object)->pid,
					      mapped_ns(names));
	return *process;
}

struct generated_site *generated_state(struct names *names, site_id site)
{
	struct generated *generated = generated_of(names);

	return SIDE_AT(&generated->sites, &names->finder.catalog->sites, site);
}

void generated_free(struct names *names)
{
	if (!names->generated)
		return;
	SIDE_FREE(&names->generated->processes);
	SIDE_FREE(&names->generated->sites);
	free(names->generated);
}

void generated_begin(struct names *names, object_id object, int32_t parent_pid, uint64_t time_ns)
{
	struct jit_process *process = generated_process(names, object);

	if (parent_pid && names->finder.options.live)
		jit_home_borrow(&process->home, parent_pid);
	if (!time_ns && process->home.parent_pid && !process->bequest.parent)
		process->bequest.parent = jit_process_create(
			&names->finder, process->home.parent_pid, mapped_ns(names));
}

void generated_fork(struct names *names, object_id child, object_id parent, uint64_t time_ns)
{
	struct jit_process *process =
		jit_process_fork(generated_process(names, parent),
				 catalog_object(names->finder.catalog, child)->pid, time_ns);

	jit_process_release(*process_slot(names, child));
	*process_slot(names, child) = process;
}

void generated_add_dump(struct names *names, object_id object, object_id file, uint64_t time_ns)
{
	const struct object *dump = catalog_object(names->finder.catalog, file);
	struct jit_process *process = generated_process(names, object);

	/* What was mapped before the trace may have come from the parent. */
	for (; process; process = process->bequest.fork_ns ? NULL : process->bequest.parent) {
		AUTO_FREE char *name = string_format("jit-%d.dump", process->home.inner_pid);

		if (time_ns ||
		    text_equal(name, catalog_string(names->finder.catalog, dump->name))) {
			jit_process_add_dump(process, dump);
			return;
		}
	}
}

void generated_change(struct names *names, object_id object, struct range range, uint64_t time_ns)
{
	jit_process_note_change(generated_process(names, object), range, time_ns);
}

void generated_end(struct names *names, object_id object, uint64_t time_ns)
{
	if (object)
		jit_process_end(generated_process(names, object), time_ns);
}

bool generated_first_runs(struct names *names, object_id object)
{
	struct jit_process *process = generated_process(names, object);

	if (process->is_wanted)
		return false;
	process->is_wanted = true;
	jit_home_update(&process->home);
	return true;
}

void generated_set_runtime(struct names *names, object_id object, uint8_t runtime)
{
	struct jit_process *process = generated_process(names, object);

	process->runtime = runtime;
	process->writes_map_at_exit =
		runtime == JVM_RUNTIME && jit_home_was_given(&process->home, "+DumpPerfMapAtExit");
}

bool generated_exists(const struct names *names)
{
	return names->generated;
}

void generated_advance(struct names *names, uint64_t now_ns)
{
	names->generated->now_ns = MAX(names->generated->now_ns, now_ns);
}

void generated_accept_late_names(struct names *names)
{
	names->accepts_late_names = true;
}

bool generated_accepts_late_names(const struct names *names)
{
	return names->accepts_late_names;
}

void generated_expect_late_names(struct names *names)
{
	generated_of(names)->expects_late_names = true;
}

void generated_trust_clock(struct names *names)
{
	names->finder.has_monotonic_times = true;
}

/*
 * The dump's one code at the address throughout the site's faults, once the dump has told.
 * Until then, a runtime that writes a map too may have listed it there.
 */
static struct jit_code find_awaited(struct names *names, struct jit_process *process, site_id id)
{
	uint64_t address = address_of(site_of(names, id));
	struct span span = generated_state(names, id)->span;

	if (!span.last_ns || !jit_process_has_told(process, span.last_ns, true))
		return jit_process_find(process, address, 0);

	struct jit_code first = jit_process_find(process, address, span.first_ns);

	return first.turn == jit_process_find(process, address, span.last_ns).turn
		       ? first
		       : (struct jit_code){ 0 };
}

/*
 * A child ran code on a page that it hadn't changed, and has its own name for the address. That is
 * a later function's if it went on to change the page, which the input may have yet to show.
 */
static struct jit_code settle_dispute(struct names *names, site_id id, struct jit_code own,
				      struct jit_code inherited)
{
	const struct site *site = site_of(names, id);
	const struct jit_process *process = generated_process(names, site->object);
	uint64_t *disputed_ns = &generated_state(names, id)->disputed_ns;

	*disputed_ns = *disputed_ns ?: process->read_ns;
	if (jit_process_has_changed(process, address_of(site)))
		return inherited;
	return process->home.has_ended || (names->finder.options.live &&
					   names->generated->now_ns > *disputed_ns)
		       ? own
		       : (struct jit_code){ .is_ambiguous = true, .is_inherited = true };
}

struct jit_code generated_find(struct names *names, site_id id)
{
	const struct site *site = site_of(names, id);
	struct jit_process *process = generated_process(names, site->object);
	enum phase phase = phase_of(names, site->object);
	struct jit_code code;

	if (phase == PHASE_AWAITED)
		return find_awaited(names, process, id);
	if (phase != PHASE_ANY && phase != PHASE_UNDUMPED)
		return (struct jit_code){ 0 };
	code = jit_process_find(process, address_of(site), phase == PHASE_ANY ? AT_ANY_TIME : 0);

	uint64_t generation = generation_of(names, site->object);

	/* Python only hands out more of the trampolines that it already has. */
	if (code.is_ambiguous || generation & SPOILT ||
	    (code.name &&
	     (generation & CHANGED || !process->bequest.fork_ns || text_starts(code.name, "py::"))))
		return code;

	struct jit_code inherited =
		jit_process_find_inherited(process, address_of(site), names->generated->now_ns);

	inherited.is_inherited = true;
	if (!code.name)
		return inherited;
	/* In a live trace, the parent's name may be one that isn't settled yet. */
	if (inherited.name ? text_equal(inherited.name, code.name) : !names->finder.options.live)
		return code;
	return settle_dispute(names, id, code, inherited);
}

static struct symbol symbol_of(struct names *names, const struct jit_code *code)
{
	return (struct symbol){ code->start, code->size,
				code->name ? demangle(&names->finder.catalog->strings, code->name)
					   : 0 };
}

struct symbol generated_function(struct names *names, site_id id)
{
	struct jit_process *process = generated_process(names, site_of(names, id)->object);
	struct named_site *named = named_site(names, id);

	jit_process_refresh(process, named->was_asked ? 0 : UINT64_MAX);

	struct jit_code code = generated_find(names, id);

	if (code.name && named->was_asked && !names->accepts_late_names)
		names->generated->shortfalls.faults[LACK_LATE][UNKNOWN_RUNTIME] += named->faults;
	named->is_inherited = code.is_inherited;
	if (code.name && process->runtime == JVM_RUNTIME && !process->dump_path)
		remark(names->finder.remarks, REMARK_NOTE,
		       "a JVM's perf map has only the code of one moment, so a method that it had "
		       "discarded may have another's name");
	return symbol_of(names, &code);
}

static struct source_lines lines_of(struct names *names, const struct jit_code *code)
{
	if (!code->file)
		return (struct source_lines){ 0 };

	struct catalog *catalog = names->finder.catalog;
	AUTO_FREE char *place = string_format("%s:%" PRIu32, text_basename(code->file), code->line);
	struct source_line *line = NEW(struct source_line);

	line->function = symbol_of(names, code).name;
	line->place = catalog_add_name(catalog, place);
	line->path = catalog_add_name(catalog, code->file);
	return (struct source_lines){ line, 1 };
}

struct source_lines generated_lines(struct names *names, site_id id)
{
	struct jit_code code = generated_find(names, id);

	return lines_of(names, &code);
}

void generated_list(struct names *names, object_id object, struct name_visitor *visitor)
{
	if (generation_of(names, object))
		return;
	for (struct jit_process *process = generated_process(names, object); process;
	     process = process->bequest.parent) {
		jit_process_refresh(process, UINT64_MAX);
		jit_map_list(&process->map, visitor);
		jit_dump_list(&process->dump, visitor);
	}
}

/* The same address in another of its process's objects. */
static site_id site_in(struct names *names, site_id id, uint64_t generation)
{
	struct catalog *catalog = names->finder.catalog;
	struct site site = *site_of(names, id);
	struct object object = *catalog_object(catalog, site.object);
	struct jit_process *process = generated_process(names, site.object);

	object.identity.generation = generation | (object.identity.generation & (CHANGED | SPOILT));
	site.object = catalog_add_object(catalog, &object);
	if (!*process_slot(names, site.object)) {
		*process_slot(names, site.object) = process;
		process->users++;
	}
	return catalog_add_site(catalog, &site);
}

static site_id site_in_phase(struct names *names, site_id id, enum phase phase, uint32_t number)
{
	return site_in(names, id, (uint64_t)phase << PHASE_SHIFT | number);
}

site_id generated_settle(struct names *names, site_id id)
{
	struct jit_process *process = generated_process(names, site_of(names, id)->object);
	uint64_t address = address_of(site_of(names, id));

	if (jit_process_has_changed(process, address))
		id = site_in(names, id,
			     CHANGED | (jit_process_has_spoilt(process, address) ? SPOILT : 0));

	struct named_site *named = named_site(names, id);

	if (!names->finder.options.live || !named->name.function || named->successor)
		return named->successor ?: id;
	if (process->read_ns + RECHECK_NS < clock_ns(CLOCK_MONOTONIC))
		jit_process_refresh(process, UINT64_MAX);
	if (named->checked_ns == process->read_ns)
		return id;
	named->checked_ns = process->read_ns;

	/* A parent's list is of the time of the fork, so only its own can change. */
	struct jit_code code = jit_process_find(process, address, AT_ANY_TIME);

	if (code.name ? symbol_of(names, &code).name == named->name.function
		      : !code.is_ambiguous && named->is_inherited)
		return id;

	site_id successor = site_in_phase(names, id, PHASE_REUSED, 0);

	return named_site(names, id)->successor = successor;
}

bool generated_has_times(struct names *names, site_id site)
{
	object_id object = site_of(names, site)->object;

	return !names->finder.saved.holds_layouts &&
	       jit_process_has_times(generated_process(names, object));
}

site_id generated_at(struct names *names, site_id id, uint64_t time_ns)
{
	const struct site *site = site_of(names, id);
	struct jit_process *process = generated_process(names, site->object);

	jit_process_refresh(process, time_ns);
	if (!time_ns || !jit_process_has_times(process))
		return id;

	struct jit_code code = jit_dump_find(&process->dump, address_of(site), time_ns);

	if (!jit_process_has_told(process, time_ns, code.name)) {
		/* A site that the map has named must not take the faults of its successor. */
		uint32_t number = (uint32_t)process->dump.codes.count * 2 +
				  (phase_of(names, site->object) == PHASE_REUSED);

		id = site_in_phase(names, id, PHASE_AWAITED, number);

		struct span *span = &generated_state(names, id)->span;

		*span = (struct span){ MIN(span->first_ns ?: time_ns, time_ns),
				       MAX(span->last_ns, time_ns) };
		return id;
	}
	if (!code.name)
		return phase_of(names, site->object) == PHASE_REUSED
			       ? id
			       : site_in_phase(names, id, PHASE_UNDUMPED, 0);
	id = site_in_phase(names, id, PHASE_DUMPED, code.turn);
	if (!named_site(names, id)->is_final) {
		struct source_lines lines = lines_of(names, &code);

		names_add_code(names, id,
			       &(struct code_name){
				       site->offset, site->offset - code.start,
				       symbol_of(names, &code).name,
				       catalog_object(names->finder.catalog, site->object)->name });
		names_add_source(names, id, lines);
		free((void *)lines.lines);
	}
	return id;
}

bool generated_may_be_named(struct names *names, site_id site)
{
	object_id object = site_of(names, site)->object;

	return phase_of(names, object) != PHASE_REUSED &&
	       jit_process_may_list_more(generated_process(names, object));
}

/* Takes a name if there is one. Finding none doesn't count as showing the site without one. */
static bool peek(struct names *names, site_id id)
{
	struct jit_code code = generated_find(names, id);

	return code.name && names_code(names, id).function;
}

/* Whether something shows that a name will come from elsewhere than its own dump. */
static bool map_is_due(const struct jit_process *process, uint64_t now_ns)
{
	const struct jit_bequest *bequest = &process->bequest;

	if (process->writes_map_at_exit || !process->home.inner_pid)
		return true;
	if (!bequest->fork_ns)
		return false;
	if (bequest->parent->dump_path)
		return !jit_process_has_told(bequest->parent, bequest->fork_ns, true);
	return bequest->parent->map.inode && now_ns < bequest->fork_ns + SETTLING_NS;
}

bool generated_is_awaited(struct names *names, site_id id, uint64_t time_ns, bool is_patient)
{
	const struct site *site = site_of(names, id);
	struct jit_process *process = generated_process(names, site->object);

	if (names->generated->expects_late_names)
		return is_patient && !named_site(names, id)->is_final;
	if (!jit_process_may_list_more(process) ||
	    (named_site(names, id)->is_final && !jit_process_has_times(process)))
		return false;
	jit_process_refresh(process, time_ns);
	if (jit_process_has_times(process)) {
		bool is_listed = jit_dump_find(&process->dump, address_of(site), time_ns).name;

		if (is_listed || !jit_process_has_told(process, time_ns, false))
			return !jit_process_has_told(process, time_ns, is_listed && !is_patient);
	}
	if (process->bequest.fork_ns)
		jit_process_refresh(process->bequest.parent, 0);
	if (phase_of(names, site->object) == PHASE_REUSED)
		return false;

	bool is_due = is_patient || map_is_due(process, names->generated->now_ns);

	return (is_due || process->bequest.fork_ns) && !peek(names, id) &&
	       (is_due || generated_state(names, id)->disputed_ns);
}
