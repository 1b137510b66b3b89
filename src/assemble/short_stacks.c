#include "assemble/short_stacks.h"

#include "symbol/callers.h"

enum {
	MAX_FRAMES = 48,
	/* The caller and three more, so that --skip has some to go on to in a recording. */
	OWN_FRAMES = 4,
	MAX_SAVED_WORDS = 24,
	MEMOS = 64,
	ALL_TRUSTED = UINT32_MAX,
};

/* Where a walk began. With the words that it read, this decides where it leads. */
struct origin {
	uint64_t sp;
	uint64_t pc;
	uint32_t image;
	uint32_t code_changes;
	uint32_t round;
	site_id site;
	uint64_t copied_bytes;
};

struct saved_word {
	uint64_t value;
	uint32_t offset; /* From the stack pointer. */
	bool is_fp;
};

/* Faults come in storms from one call, and checking a few words is far cheaper than a walk. */
struct memo {
	struct origin origin;
	stack_id stack;
	bool uses_fp; /* Otherwise that register may hold anything, such as a loop's counter. */
	bool uses_link;
	uint8_t count;
	uint64_t fp;
	uint64_t link;
	struct saved_word words[MAX_SAVED_WORDS];
};

struct short_stacks {
	struct memo memos[MEMOS];
	SIDE_TABLE(uint32_t) trusted; /* By stack: how many of its frames are; or 0. */
	bool saw_linked_allocator;
};

struct short_walk {
	struct resolver *resolver;
	struct process *process;
	struct memo *memo;
	bool is_repeatable; /* The memo holds all that the walk has depended on. */
	unsigned own_frames;
	size_t count;
	struct frame frames[MAX_FRAMES];
};

void short_stacks_destroy(struct short_stacks *stacks)
{
	if (stacks)
		SIDE_FREE(&stacks->trusted);
	free(stacks);
}

static enum object_type type_of(const struct catalog *catalog, site_id site)
{
	return catalog_object(catalog, catalog_site(catalog, site)->object)->type;
}

static bool note_word(struct memo *memo, const struct unwind_state *state, uint64_t address,
		      bool is_fp)
{
	struct saved_word word = { .offset = (uint32_t)(address - state->stack_start),
				   .is_fp = is_fp };

	/* One that is beyond the copy will be so again. */
	if (!unwind_read(state, address, &word.value))
		return true;
	if (memo->count == MAX_SAVED_WORDS)
		return false;
	memo->words[memo->count++] = word;
	return true;
}

/* Notes what the next step will depend on. False where that is more than a memo can say. */
static bool note_step(struct memo *memo, const struct unwind_state *state,
		      const struct unwind_rule *rule)
{
	const struct unwind_machine *machine = state->machine;
	bool return_is_saved = false;
	uint64_t base;

	if (!rule || rule->is_signal || rule->cfa.how != UNWIND_FROM_REGISTER ||
	    (rule->cfa.from != machine->sp && rule->cfa.from != machine->fp) ||
	    !unwind_register(state, rule->cfa.from, &base))
		return false;
	memo->uses_fp |= rule->cfa.from == machine->fp || rule->has_frame_record;
	for (const struct unwind_value *value = rule->values; value < rule->values + rule->count;
	     value++) {
		bool is_fp = value->target == machine->fp;

		if (!is_fp && value->target != rule->return_register)
			continue;
		if (value->how != UNWIND_SAVED ||
		    !note_word(memo, state,
			       base + (uint64_t)((int64_t)rule->cfa.offset + value->offset), is_fp))
			return false;
		return_is_saved |= !is_fp;
	}
	memo->uses_link |= !return_is_saved;
	return true;
}

static void leave_leaf(struct short_walk *walk, const struct unwind_state *state, site_id site)
{
	struct unwind_rule at_entry = UNWIND_RULE_WITH_ROOM;
	uint64_t ip = unwinder_leaf_return(walk->resolver->unwinder, walk->process, state, site);

	unwind_rule_at_entry(state->machine, &at_entry);
	walk->is_repeatable = walk->is_repeatable && note_step(walk->memo, state, &at_entry);
	if (ip && walk->count < MAX_FRAMES)
		walk->frames[walk->count++] =
			(struct frame){ ip, resolve_code(walk->resolver, walk->process, ip,
							 MODE_USER, true) };
}

static bool has_enough_frames(struct short_walk *walk, site_id site)
{
	struct trace *trace = walk->resolver->trace;
	struct short_stacks *stacks = walk->resolver->short_stacks;

	walk->own_frames += function_is_own(trace, site);
	/* Those that it called only seemed to be the user's. */
	if (linked_allocator_part(trace, site)) {
		stacks->saw_linked_allocator = true;
		walk->own_frames = 0;
	}
	return walk->own_frames >= (stacks->saw_linked_allocator ? MAX_UNTOLD_FRAMES : OWN_FRAMES);
}

static bool visit_frame(void *context, const struct unwind_state *state,
			const struct unwind_rule *rule, bool is_interrupted)
{
	struct short_walk *walk = context;
	struct trace *trace = walk->resolver->trace;
	uint64_t ip = state->registers[state->machine->pc];
	site_id site = resolve_code(walk->resolver, walk->process, ip, MODE_USER, !is_interrupted);
	bool is_generated = type_of(&trace->catalog, site) == OBJECT_JIT;

	walk->frames[walk->count++] = (struct frame){ ip, site };
	walk->is_repeatable &= !is_generated;
	/* A leaf may keep no frame record, and then the frame pointer passes over its caller. */
	if (!rule && is_interrupted && !is_generated) {
		leave_leaf(walk, state, site);
		return false;
	}
	if (has_enough_frames(walk, site) || (rule && rule->is_outermost))
		return false;
	walk->is_repeatable = walk->is_repeatable && note_step(walk->memo, state, rule);
	return true;
}

static bool memo_holds(const struct memo *memo, const struct origin *origin,
		       const struct unwind_state *state, uint64_t fp, uint64_t link)
{
	if (memcmp(&memo->origin, origin, sizeof(*origin)) != 0 ||
	    (memo->uses_fp && memo->fp != fp) || (memo->uses_link && memo->link != link))
		return false;
	for (const struct saved_word *word = memo->words; word < memo->words + memo->count;
	     word++) {
		uint64_t value;

		if ((memo->uses_fp || !word->is_fp) &&
		    (!unwind_read(state, origin->sp + word->offset, &value) ||
		     value != word->value))
			return false;
	}
	return true;
}

static stack_id add_frames(struct resolver *resolver, struct process *process, struct frame *frames,
			   size_t count)
{
	stack_id stack = 0;

	while (count--) {
		frames[count].caller = stack;
		stack = catalog_add_frame(&resolver->trace->catalog, &frames[count]);
	}
	resolver_note_user(resolver, process, stack);
	return stack;
}

static stack_id unwind_short(struct resolver *resolver, struct process *process,
			     const struct stack_sample *sample, const struct fault *fault)
{
	struct unwind_request request;

	/* Until an exec ends, the registers are the old program's. */
	if (process->program.is_loading ||
	    !unwinder_prepare(resolver->unwinder, process, sample, &request))
		return 0;

	const struct unwind_state *state = &request.state;
	const struct origin origin = {
		state->stack_start,	     state->registers[state->machine->pc], process->image,
		process->space.code_changes, resolver->trace->forgetting.rounds,   fault->site,
		sample->bytes.left
	};
	struct memo *memo =
		&resolver->short_stacks->memos[hash_word(origin.sp ^ origin.pc) % MEMOS];
	uint64_t fp = 0, link = 0;

	unwind_register(state, state->machine->fp, &fp);
	unwind_register(state, state->machine->link, &link);
	if (memo_holds(memo, &origin, state, fp, link))
		return memo->stack;

	struct short_walk walk = { resolver, process, memo, .is_repeatable = true };

	*memo = (struct memo){ .fp = fp, .link = link };
	request.in_kernel = fault->mode == MODE_KERNEL;
	request.visit = visit_frame;
	request.visitor = &walk;
	unwinder_visit(resolver->unwinder, &request, MAX_FRAMES);
	memo->stack = add_frames(resolver, process, walk.frames, walk.count);
	if (walk.is_repeatable)
		memo->origin = origin;
	return memo->stack;
}

/* How many frames can be trusted, if the user's own isn't among them. */
static uint32_t count_trusted(struct resolver *resolver, stack_id stack, bool was_unwound)
{
	struct trace *trace = resolver->trace;
	uint32_t count = 0;

	STACK_EACH(frame, &trace->catalog, stack) {
		const struct site *site = catalog_site(&trace->catalog, frame->site);
		enum object_type type = type_of(&trace->catalog, frame->site);

		count++;
		if (type == OBJECT_KERNEL || (was_unwound && site->is_return))
			continue;
		if (function_is_own(trace, frame->site))
			break;

		const struct unwind_rule *rule = unwinder_rule_at(resolver->unwinder, site);

		if (type != OBJECT_JIT && !(rule && (was_unwound || rule->has_frame_record)))
			return count;
	}
	return ALL_TRUSTED;
}

/* Frame pointers pass over the caller of code that keeps none, and a later frame would be named. */
static stack_id trusted_part(struct resolver *resolver, struct process *process, stack_id stack,
			     bool was_unwound)
{
	struct catalog *catalog = &resolver->trace->catalog;
	uint32_t *trusted = SIDE_AT(&resolver->short_stacks->trusted, &catalog->frames, stack);
	struct frame frames[MAX_FRAMES];
	size_t count = 0, seen = 0;

	*trusted = *trusted ?: count_trusted(resolver, stack, was_unwound);
	if (*trusted == ALL_TRUSTED)
		return 0;
	STACK_EACH(frame, catalog, stack)
		if (seen++ < *trusted && count < MAX_FRAMES &&
		    type_of(catalog, frame->site) != OBJECT_KERNEL)
			frames[count++] = *frame;
	return add_frames(resolver, process, frames, count);
}

void resolve_fault_stacks(struct resolver *resolver, struct process *process,
			  const struct callchain *sampled, struct fault *fault)
{
	const struct trace *trace = resolver->trace;
	const struct stack_sample *sample = sampled->sample;
	bool has_sample = sample && sample->registers.left;
	stack_id entry_stack = fault->stack;

	if (!sampled->is_short)
		fault->stack = resolve_stack(resolver, process, sampled);
	if (!trace_needs(trace, NEED_CALLERS))
		return;
	resolver->unwinder = resolver->unwinder ?: unwinder_create(resolver->trace);
	resolver->short_stacks = resolver->short_stacks ?: NEW(struct short_stacks);
	if (has_sample && (sampled->is_short || trace->needs.max_stack < MAX_FRAMES))
		fault->short_stack = unwind_short(resolver, process, sample, fault);
	else if (fault->stack)
		fault->short_stack = trusted_part(resolver, process, fault->stack, has_sample);
	/* Where DWARF's copy was thinned out, the entry's frames still tell the caller. */
	else if (entry_stack)
		fault->short_stack = fault->short_stack ?: entry_stack;
}
