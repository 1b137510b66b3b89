#include "assemble/unwinder.h"

#include "base/text.h"
#include "linux/perf_record.h"
#include "trace/architecture.h"

#include <elf.h>

struct unwinder {
	struct trace *trace;
	struct unwind_cache cache;
	const struct unwind_machine *machines[2]; /* For 64-bit threads, then for 32-bit ones. */
	struct callchain chain;
	uint64_t ips[MAX_STACK_DEPTH];
	bool interrupted[MAX_STACK_DEPTH];
};

struct unwinder *unwinder_create(struct trace *trace)
{
	struct unwinder *unwinder = NEW(struct unwinder);
	const char *arch = trace_string(trace, trace->info.arch);

	unwinder->trace = trace;
	unwind_cache_init(&unwinder->cache, trace->names, &trace->catalog);
	unwinder->cache.reads_go_tables = trace->needs.stacks != STACKS_FRAME_POINTERS;
	unwinder->machines[false] = unwind_machine_for(arch, false);
	unwinder->machines[true] = unwind_machine_for(arch, true);
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (unwinder)
		unwind_cache_free(&unwinder->cache);
	free(unwinder);
}

static bool find_code(void *context, uint64_t address, struct code_place *place)
{
	struct process *process = context;
	const struct area *area = address_space_find(&process->space, address);

	if (!area || !(area->mapping.flags & MAPPING_EXEC))
		return false;
	*place = (struct code_place){ area->mapping.object,
				      mapping_file_offset(&area->mapping, address) };
	if (!place->object)
		*place = (struct code_place){ process->jit, address };
	return true;
}

static void cut_outside_code(struct callchain *chain, struct process *process)
{
	struct code_place place;

	for (uint32_t i = chain->kernel_depth + 1; i < chain->depth; i++)
		if (!find_code(process, chain->ips[i] - 1, &place))
			chain->depth = i;
}

bool unwinder_prepare(const struct unwinder *unwinder, struct process *process,
		      const struct stack_sample *sample, struct unwind_request *request)
{
	const struct unwind_machine *machine = unwinder->machines[sample->is_32_bit];

	request->chain = NULL;
	request->chain_length = 0;
	request->in_kernel = request->expects_frame_pointers = false;
	request->find_code = find_code;
	request->context = process;
	request->visit = NULL;
	return machine && unwind_state_init(&request->state, machine, sample);
}

void unwinder_visit(struct unwinder *unwinder, struct unwind_request *request, size_t limit)
{
	unwind_walk(&unwinder->cache, request, unwinder->ips, unwinder->interrupted, limit);
}

const struct unwind_rule *unwinder_rule_at(struct unwinder *unwinder, const struct site *site)
{
	struct code_place place = { site->object, site->offset - site->is_return };

	return unwinder->machines[false]
		       ? unwind_cache_rule(&unwinder->cache, unwinder->machines[false], place)
		       : NULL;
}

uint64_t unwinder_leaf_return(struct unwinder *unwinder, struct process *process,
			      const struct unwind_state *state, site_id site)
{
	static const char leaves[] = "memset*,memcpy*,memmove*,mempcpy*,__memset*,__memcpy*,"
				     "__memmove*,runtime.memmove*,runtime.memclr*";
	const struct unwind_machine *machine = state->machine;
	struct trace *trace = unwinder->trace;
	struct unwind_rule at_entry = UNWIND_RULE_WITH_ROOM;
	struct unwind_state returned = *state;
	struct code_place place;

	unwind_rule_at_entry(machine, &at_entry);
	if (!unwind_rule_apply(&at_entry, &returned))
		return 0;

	uint64_t ip = returned.registers[machine->pc];

	if (machine->elf_machine == EM_ARM)
		ip &= ~UINT64_C(1); /* The bit that selects Thumb. */
	if (!find_code(process, ip - 1, &place) ||
	    !unwind_cache_may_be_call(&unwinder->cache, machine, place))
		return 0;

	/* musl's symbols for these have no size, and so name nothing. The call's target does. */
	string_id function = names_code(trace->names, site).function
				     ?: unwind_cache_callee(&unwinder->cache, machine, place);

	return text_matches_any(leaves, trace_string(trace, function) ?: "") ? ip : 0;
}

const struct callchain *unwinder_run(struct unwinder *unwinder, struct process *process,
				     const struct callchain *sampled)
{
	struct callchain *chain = &unwinder->chain;
	struct unwind_request request;

	*chain = *sampled;
	if (!sampled->sample || !unwinder_prepare(unwinder, process, sampled->sample, &request)) {
		if (trace_source_has(unwinder->trace, SOURCE_IS_LIVE))
			cut_outside_code(chain, process);
		return chain;
	}

	uint32_t limit = MIN(unwinder->trace->needs.max_stack ?: UINT32_MAX, MAX_STACK_DEPTH);
	uint32_t kernel = MIN(sampled->kernel_depth, limit);

	for (uint32_t i = 0; i < kernel; i++) {
		unwinder->ips[i] = sampled->ips[i];
		unwinder->interrupted[i] = i == 0;
	}
	request.chain_length = sampled->depth - sampled->kernel_depth;
	request.chain = request.chain_length ? sampled->ips + sampled->kernel_depth : NULL;
	request.in_kernel = kernel > 0;
	request.expects_frame_pointers = trace_source_has(unwinder->trace, SOURCE_IS_LIVE) &&
					 unwinder->trace->needs.stacks == STACKS_FRAME_POINTERS;

	size_t user = unwind_walk(&unwinder->cache, &request, unwinder->ips + kernel,
				  unwinder->interrupted + kernel, limit - kernel);

	*chain = (struct callchain){ .ips = unwinder->ips,
				     .interrupted = unwinder->interrupted,
				     .kernel_depth = kernel,
				     .depth = kernel + (uint32_t)user };
	return chain;
}

enum fault_access unwinder_access(struct unwinder *unwinder, struct process *process,
				  const struct fault_event *entry)
{
	const struct area *area = address_space_find(&process->space, entry->ip);

	/* Code that can be written may differ from its file. And the fault may be its fetch. */
	if (!unwinder->machines[false] || !area || area->mapping.flags & MAPPING_WRITE ||
	    entry->address - entry->ip < LONGEST_INSTRUCTION)
		return ACCESS_UNKNOWN;

	const struct code_place place = { area->mapping.object,
					  mapping_file_offset(&area->mapping, entry->ip) };
	const enum operand_use use =
		unwind_cache_use(&unwinder->cache, unwinder->machines[false], place);

	if (use == USE_COPIES)
		return entry->access_if_copy;
	return use == USE_WRITES ? ACCESS_WRITE : use == USE_READS ? ACCESS_READ : ACCESS_UNKNOWN;
}
