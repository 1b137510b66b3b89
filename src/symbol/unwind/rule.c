#include "symbol/unwind/rule.h"

#include "symbol/unwind/dwarf.h"

void unwind_rule_at_entry(const struct unwind_machine *machine, struct unwind_rule *rule)
{
	*rule = (struct unwind_rule){ .cfa = { .how = UNWIND_FROM_REGISTER, .from = machine->sp },
				      .return_register = machine->link,
				      .is_unsure = true,
				      .values = rule->values };
	if (machine->link == NO_REGISTER) {
		rule->cfa.offset = machine->word_size;
		rule->return_register = machine->pc;
		unwind_rule_save(rule, machine->pc, -machine->word_size);
	}
}

static inline bool evaluate(const struct unwind_value *value, const struct unwind_state *state,
			    uint64_t cfa, uint64_t *result)
{
	uint64_t offset = (uint64_t)(int64_t)value->offset;

	switch ((enum unwind_how)value->how) {
	case UNWIND_SAVED:
		return unwind_read(state, cfa + offset, result);
	case UNWIND_FROM_CFA:
		*result = cfa + offset;
		return true;
	case UNWIND_FROM_REGISTER:
		if (!unwind_register(state, value->from, result))
			return false;
		*result += offset;
		return true;
	case UNWIND_SAVED_AT_EXPRESSION:
		return unwind_dwarf_evaluate(value, state, cfa, result) &&
		       unwind_read(state, *result, result);
	case UNWIND_EXPRESSION:
		return unwind_dwarf_evaluate(value, state, cfa, result);
	}
	return false;
}

bool unwind_rule_apply(const struct unwind_rule *rule, struct unwind_state *state)
{
	const struct unwind_machine *machine = state->machine;
	const struct unwind_value *values = rule->values;
	uint64_t results[UNWIND_REGISTERS];
	uint64_t found = 0, changed = 0, cfa;

	if (!evaluate(&rule->cfa, state, 0, &cfa))
		return false;
	for (unsigned i = 0; i < rule->count; i++) {
		uint64_t bit = UINT64_C(1) << values[i].target;

		changed |= bit;
		if (evaluate(&values[i], state, cfa, &results[values[i].target]))
			found |= bit;
	}

	uint64_t kept = state->known & ~changed & ~(UINT64_C(1) << machine->pc);

	if (!((kept | found) >> rule->return_register & 1))
		return false;
	state->known = kept;
	unwind_set_register(state, machine->sp, cfa);
	for (; found; found &= found - 1)
		unwind_set_register(state, (unsigned)__builtin_ctzll(found),
				    results[__builtin_ctzll(found)]);
	unwind_set_register(state, machine->pc, state->registers[rule->return_register]);
	/* The call overwrote the caller's link register. */
	if (machine->link != NO_REGISTER && !rule->is_signal)
		state->known &= ~(UINT64_C(1) << machine->link);
	return true;
}
