#include "symbol/unwind/walk.h"

#include <elf.h>

#define OFF_CHAIN SIZE_MAX

enum step { STEP_FAILED, STEP_SURE, STEP_UNSURE };

struct walk {
	struct unwind_request *request;
	struct unwind_state *state;
	const struct unwind_machine *machine;
	/*
	 * While the frame pointer is one that the kernel followed: the index in the kernel's chain
	 * of the return address that lies beside the record it points at.
	 */
	size_t link;
};

/* Pointer authentication signs the bits above those of an address, however many that is. */
static bool find_caller(struct walk *walk, bool interrupted, struct code_place *place)
{
	static const uint8_t arm64_address_bits[] = { 52, 48, 47, 42, 39, 36 };
	const struct unwind_request *request = walk->request;
	uint64_t *pc = &walk->state->registers[walk->machine->pc];

	if (walk->machine->elf_machine == EM_ARM)
		*pc &= ~UINT64_C(1); /* The bit that selects Thumb. */
	if (walk->machine->elf_machine != EM_AARCH64)
		return request->find_code(request->context, *pc - !interrupted, place);
	for (size_t i = 0; i < COUNT_OF(arm64_address_bits); i++) {
		*pc &= (UINT64_C(1) << arm64_address_bits[i]) - 1;
		if (request->find_code(request->context, *pc - !interrupted, place))
			return true;
	}
	return false;
}

static void pass_link(struct walk *walk)
{
	/* The low half, which no signature changes. */
	bool agrees = walk->link < walk->request->chain_length &&
		      (uint32_t)walk->request->chain[walk->link] ==
			      (uint32_t)walk->state->registers[walk->machine->pc];

	walk->link = agrees ? walk->link + 1 : OFF_CHAIN;
}

static bool step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
	const struct unwind_machine *machine = walk->machine;
	uint64_t fp = 0, sp = 0, callers_fp = 0;
	uint64_t pc = walk->state->registers[machine->pc];

	unwind_register(walk->state, machine->fp, &fp);
	unwind_register(walk->state, machine->sp, &sp);
	if (!unwind_rule_apply(rule, walk->state))
		return false;
	/* A frame that hasn't set its own record up yet leaves the pointer as it was. */
	if (!unwind_register(walk->state, machine->fp, &callers_fp) || callers_fp != fp) {
		if (rule->has_frame_record)
			pass_link(walk);
		else
			walk->link = OFF_CHAIN;
	}

	uint64_t callers_sp = walk->state->registers[machine->sp];

	if (!rule->is_signal &&
	    (callers_sp < sp || (callers_sp == sp && walk->state->registers[machine->pc] == pc))) {
		walk->state->known = 0;
		walk->link = OFF_CHAIN;
		return false;
	}
	return true;
}

static bool step_by_record(struct walk *walk)
{
	const struct unwind_machine *machine = walk->machine;
	struct unwind_state *state = walk->state;
	uint64_t fp = 0, sp = 0, callers_fp, pc;
	bool has_fp = machine->elf_machine != EM_ARM && unwind_register(state, machine->fp, &fp);

	unwind_register(state, machine->sp, &sp);
	if (has_fp && (fp < sp || fp % machine->word_size))
		return false;
	state->known = 0;
	if (has_fp && unwind_read(state, fp, &callers_fp) &&
	    unwind_read(state, fp + machine->word_size, &pc)) {
		unwind_set_register(state, machine->pc, pc);
		unwind_set_register(state, machine->fp, callers_fp > fp ? callers_fp : 1);
		/* On arm64 the record may be anywhere in its frame. */
		if (machine->link == NO_REGISTER)
			unwind_set_register(state, machine->sp,
					    fp + UINT64_C(2) * machine->word_size);
		pass_link(walk);
		return true;
	}
	if (walk->link >= walk->request->chain_length)
		return false;
	unwind_set_register(state, machine->pc, walk->request->chain[walk->link++]);
	return true;
}

/*
 * The registers that a signal interrupted lie far up the stack. But its handler began with the same
 * frame pointer, so the kernel's chain goes on, with the caller of the interrupted function.
 */
static bool step_over_signal(struct walk *walk)
{
	if (walk->link >= walk->request->chain_length)
		return false;
	walk->state->known = 0;
	unwind_set_register(walk->state, walk->machine->pc, walk->request->chain[walk->link++]);
	return true;
}

/*
 * CPython's trampoline takes two words of stack, and the upper is its return address. The two are
 * a frame record on arm64, and in later versions on x86-64.
 */
static enum step step_over_trampoline(struct walk *walk, const struct unwind_rule *callees_rule)
{
	const struct unwind_machine *machine = walk->machine;
	struct unwind_rule rule = UNWIND_RULE_WITH_ROOM;
	uint64_t fp = 0, sp = 0;

	unwind_register(walk->state, machine->fp, &fp);
	rule.cfa = (struct unwind_value){ .how = UNWIND_FROM_REGISTER,
					  .from = machine->sp,
					  .offset = 2 * machine->word_size };
	rule.return_register = machine->pc;
	rule.has_frame_record = unwind_register(walk->state, machine->sp, &sp) && fp == sp;
	unwind_rule_save(&rule, machine->pc, -machine->word_size);
	if (rule.has_frame_record)
		unwind_rule_save(&rule, machine->fp, -rule.cfa.offset);
	if ((rule.has_frame_record || machine->elf_machine == EM_X86_64) &&
	    step_by_rule(walk, &rule))
		return STEP_UNSURE;
	/* Without frame pointers in the interpreter, that register holds anything. */
	return (rule.has_frame_record || !callees_rule || callees_rule->has_frame_record) &&
			       step_by_record(walk)
		       ? STEP_UNSURE
		       : STEP_FAILED;
}

static enum step step(struct walk *walk, const struct unwind_rule *rule)
{
	if (!rule)
		return step_by_record(walk) ? STEP_UNSURE : STEP_FAILED;
	if (rule->is_outermost)
		return STEP_FAILED;
	if (step_by_rule(walk, rule))
		return rule->is_unsure ? STEP_UNSURE : STEP_SURE;
	if (rule->is_signal)
		return step_over_signal(walk) ? STEP_UNSURE : STEP_FAILED;
	return rule->has_frame_record && step_by_record(walk) ? STEP_SURE : STEP_FAILED;
}

size_t unwind_walk(struct unwind_cache *cache, struct unwind_request *request, uint64_t *ips,
		   bool *interrupted, size_t limit)
{
	const struct unwind_machine *machine = request->state.machine;
	const uint64_t *pc = &request->state.registers[machine->pc];
	struct walk walk = { request, &request->state, machine, 1 };
	struct unwind_value room[1];
	struct unwind_rule at_entry = { .values = room };
	const struct unwind_rule *rule = &at_entry, *callees_rule = NULL;
	struct code_place place = { 0 }, callee = { 0 };
	size_t count = 0;

	if (request->find_code(request->context, *pc, &place))
		rule = unwind_cache_rule(cache, machine, place);
	else if (request->in_kernel) /* An exec has replaced the program that they belong to. */
		return 0;
	else /* A call through a bad pointer. */
		unwind_rule_at_entry(machine, &at_entry);

	for (bool is_interrupted = true; count < limit;) {
		ips[count] = *pc;
		/* A signal's trampoline is returned to, but made no call. */
		interrupted[count++] = is_interrupted || (rule && rule->is_signal);
		is_interrupted = rule && rule->is_signal;
		if (request->visit &&
		    !request->visit(request->visitor, walk.state, rule, interrupted[count - 1]))
			break;

		if (!rule && !request->expects_frame_pointers &&
		    unwind_cache_lacks_file(cache, place))
			break;

		enum step taken = !rule && !interrupted[count - 1] &&
						  unwind_cache_is_trampoline(cache, place, callee)
					  ? step_over_trampoline(&walk, callees_rule)
					  : step(&walk, rule);

		callee = place;
		callees_rule = rule;
		is_interrupted &= taken == STEP_SURE;
		if (taken == STEP_FAILED || !find_caller(&walk, is_interrupted, &place))
			break;
		rule = unwind_cache_rule(cache, machine, place);
		if (taken == STEP_UNSURE && !(rule && rule->is_signal) &&
		    !unwind_cache_may_be_call(cache, machine, place))
			break;
	}
	return count;
}
