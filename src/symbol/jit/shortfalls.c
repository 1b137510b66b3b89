/* Finds why places in generated code have no name, and counts their faults. */
#include "symbol/jit/state.h"

static enum jit_lack lack_of_lists(const struct jit_process *process)
{
	const struct jit_home *home = &process->home;
	bool is_live = home->finder->options.live;

	if (process->map.is_forbidden || process->dump_verdict == FILE_FORBIDDEN)
		return LACK_FORBIDDEN;
	if (process->dump_verdict > FILE_UNVERIFIED)
		return LACK_NO_DUMP;
	if (process->dump.is_damaged || process->dump.is_too_large || process->map.was_refused)
		return LACK_EXPLAINED;
	if (process->writes_map_at_exit && !home->has_ended)
		return LACK_UNWRITTEN;
	if (process->dump_path || process->map.inode)
		return LACK_UNLISTED;
	if (!is_live)
		return LACK_NO_SAVED_MAP;
	if (process->writes_map_at_exit && !home->is_hidden)
		return LACK_KILLED;
	return home->is_hidden ? LACK_FORBIDDEN : home->was_seen ? LACK_NO_LIST : LACK_UNSEEN;
}

static bool forebear_has_list(const struct jit_process *process)
{
	for (; process->bequest.parent; process = process->bequest.parent)
		if ((process->bequest.fork_ns || process->has_inherited) &&
		    lack_of_lists(process->bequest.parent) == LACK_UNLISTED)
			return true;
	return false;
}

static enum jit_lack lack_of(struct names *names, site_id site)
{
	object_id object = site_of(names, site)->object;
	const struct jit_process *process = generated_process(names, object);
	enum phase phase = phase_of(names, object);
	enum jit_lack lack = lack_of_lists(process);
	struct jit_code code = generated_find(names, site);

	if (phase == PHASE_REUSED || (code.is_ambiguous && !code.is_inherited))
		return process->dump_path && !jit_process_has_times(process) ? LACK_OTHER_CLOCK
									     : LACK_NO_TIMES;
	if (phase == PHASE_AWAITED && lack == LACK_UNLISTED) {
		if (!jit_process_has_told(process, generated_state(names, site)->span.last_ns,
					  true))
			return LACK_UNWRITTEN;
		return jit_dump_find(&process->dump, address_of(site_of(names, site)), AT_ANY_TIME)
				       .is_ambiguous
			       ? LACK_REPLACED_MEANWHILE
			       : LACK_UNLISTED;
	}
	if ((lack != LACK_NO_LIST && lack != LACK_UNSEEN && lack != LACK_NO_SAVED_MAP &&
	     lack != LACK_UNLISTED) ||
	    !forebear_has_list(process))
		return lack;
	return code.is_ambiguous || generation_of(names, object) & SPOILT ? LACK_CHANGED
									  : LACK_UNLISTED;
}

struct jit_reason generated_reason(struct names *names, site_id site)
{
	if (names->finder.saved.holds_layouts)
		return generated_state(names, site)->recorded;
	return (struct jit_reason){
		(uint8_t)lack_of(names, site),
		generated_process(names, site_of(names, site)->object)->runtime
	};
}

void generated_add_reason(struct names *names, site_id site, struct jit_reason reason)
{
	generated_state(names, site)->recorded = reason;
}

static bool is_generated(const struct names *names, site_id site)
{
	return catalog_object(names->finder.catalog, site_of(names, site)->object)->type ==
	       OBJECT_JIT;
}

void generated_count_fault(struct names *names, const struct fault *fault, uint64_t weight)
{
	struct catalog *catalog = names->finder.catalog;

	if (is_generated(names, fault->site))
		return;
	STACK_EACH(frame, catalog, fault_caller_stack(fault)) {
		if (!is_generated(names, frame->site))
			continue;
		if (!names_code(names, frame->site).function)
			generated_state(names, frame->site)->called += weight;
		return;
	}
}

void generated_count_site(struct names *names, site_id id)
{
	if (!named_site(names, id)->was_asked || !is_generated(names, id))
		return;

	uint64_t faults = named_site(names, id)->faults,
		 called = generated_state(names, id)->called;
	struct jit_shortfalls *shortfalls = &names->generated->shortfalls;
	bool is_named = named_site(names, id)->name.function;

	if (!faults && !called)
		return;
	jit_process_refresh(generated_process(names, site_of(names, id)->object), 0);
	/* Not names_code, which would add a string while ids are being retired. */
	if (!is_named && !generated_find(names, id).name) {
		struct jit_reason reason = generated_reason(names, id);

		shortfalls->faults[reason.lack][reason.runtime] += faults;
		shortfalls->called[reason.lack][reason.runtime] += called;
	} else if (!names->accepts_late_names) {
		shortfalls->faults[LACK_LATE][UNKNOWN_RUNTIME] += is_named ? 0 : faults;
		shortfalls->called[LACK_LATE][UNKNOWN_RUNTIME] += called;
	}
}

void generated_advise(struct names *names, uint64_t fewest_faults)
{
	if (!names->generated)
		return;
	for (site_id id = 1; id < names->sites.count; id++)
		generated_count_site(names, id);
	jit_advise(names->finder.remarks, &names->generated->shortfalls, fewest_faults);
}
