#include "format/coresight/flow.h"

#include "base/text.h"
#include "symbol/names.h"

/* Real exceptions nest three or four deep; more means that their returns went unseen. */
enum { MAX_NESTING = 16 };

struct open_call {
	uint64_t return_address; /* 0 for a function that was jumped to. */
	string_id function;
};

struct open_exception {
	struct trace_step taken;
	enum fault_mode mode;
	int32_t cpu;
	size_t first_call; /* Its handler's place among the thread's calls. */
	struct kernel_path path; /* If it is an abort. */
	bool is_inferred; /* Only its handler was traced. */
};

struct flow_thread {
	int32_t tid;
	VECTOR(struct open_exception) exceptions; /* The outermost is always an abort. */
	VECTOR(struct open_call) calls;
	struct trace_step last_code; /* How the thread left the code before. */
};

/* Where nothing says which thread ran, each core stands for one. */
static uint64_t thread_key(const struct traced_core *core, int32_t tid)
{
	return tid == NO_PID ? (uintptr_t)core | UINT64_C(1) << 63 : (uint32_t)tid;
}

static struct open_exception *innermost(const struct flow_thread *thread)
{
	return &thread->exceptions.items[thread->exceptions.count - 1];
}

static struct open_exception *innermost_abort(const struct flow_thread *thread, size_t among)
{
	while (among--)
		if (thread->exceptions.items[among].taken.cause != CAUSE_OTHER)
			return &thread->exceptions.items[among];
	return NULL;
}

static struct error *deliver(struct coresight_flow *flow, int32_t tid, struct open_exception *abort)
{
	int32_t pid = (int32_t)map_get(&flow->processes, (uint32_t)tid);
	struct event event = {
		.type = EVENT_FAULT,
		.pid = pid ?: NO_PID,
		.tid = tid,
		.cpu = abort->cpu,
		.fault = { .ip = abort->taken.address,
			   .weight = 1,
			   .evidence =
				   EVIDENCE_NO_ADDRESS | (abort->is_inferred ? EVIDENCE_NO_IP : 0),
			   .mode = (uint8_t)abort->mode,
			   .access = abort->taken.cause == CAUSE_INSTRUCTION_ABORT
					     ? ACCESS_EXEC
					     : ACCESS_UNKNOWN },
	};

	if (abort->path.calls.count)
		event.fault.path = kernel_paths_add(&flow->trace->paths, &abort->path);
	return assembler_push(flow->assembler, &event);
}

static struct error *close_exception(struct coresight_flow *flow, struct flow_thread *thread,
				     bool is_cut)
{
	struct open_exception *exception = innermost(thread);

	thread->exceptions.count--;
	thread->calls.count = exception->first_call;
	thread->last_code.exit = EXIT_OTHER;
	exception->path.is_cut |= is_cut || exception->is_inferred;
	return exception->taken.cause == CAUSE_OTHER ? NULL : deliver(flow, thread->tid, exception);
}

static struct error *abandon_thread(struct coresight_flow *flow, struct flow_thread *thread)
{
	while (thread->exceptions.count)
		TRY(close_exception(flow, thread, true));
	return NULL;
}

static struct code_name name_at(struct trace *trace, uint64_t address)
{
	struct object kernel = { .type = OBJECT_KERNEL,
				 .path = catalog_add_string(&trace->catalog, "kernel") };
	struct site site = { .offset = address,
			     .object = catalog_add_object(&trace->catalog, &kernel) };

	return names_code(trace->names, catalog_add_site(&trace->catalog, &site));
}

/* Adds it below the thread's open calls, to the path of an abort among the first `among`. */
static void add_to_path(const struct flow_thread *thread, size_t among, struct kernel_call call)
{
	struct open_exception *abort = innermost_abort(thread, among);

	if (!abort)
		return;
	call.duration_ns = UNMEASURED;
	call.depth = (uint16_t)MIN(thread->calls.count - abort->first_call, MAX_PATH_DEPTH);
	kernel_path_add(&abort->path, &call);
}

static void open_call(struct flow_thread *thread, struct kernel_call call, uint64_t return_address)
{
	add_to_path(thread, thread->exceptions.count, call);
	if (thread->calls.count < (size_t)MAX_NESTING * MAX_PATH_DEPTH)
		VECTOR_PUSH(&thread->calls, (struct open_call){ return_address, call.function });
}

static void enter_handler(struct flow_thread *thread, struct kernel_call call)
{
	struct kernel_call interruption = call;

	interruption.flags = CALL_INTERRUPT;
	if (innermost(thread)->taken.cause == CAUSE_OTHER) {
		open_call(thread, interruption, 0);
		return;
	}
	/* A fault within a fault has a path of its own, and shows in the outer one as a mark. */
	add_to_path(thread, thread->exceptions.count - 1, interruption);
	open_call(thread, call, 0);
}

/* Matching the address also closes functions that were jumped to, and those with no image. */
static bool return_to(struct flow_thread *thread, uint64_t address)
{
	for (size_t i = thread->calls.count; i-- > innermost(thread)->first_call;) {
		if (thread->calls.items[i].return_address == address) {
			thread->calls.count = i;
			return true;
		}
	}
	return false;
}

static void follow_path(struct flow_thread *thread, const struct trace_step *step,
			const struct code_name *name)
{
	const struct trace_step *before = &thread->last_code;
	struct kernel_call call = { .address = step->address, .function = name->function };

	if (thread->calls.count == innermost(thread)->first_call) {
		enter_handler(thread, call);
	} else if (before->exit == EXIT_CALL) {
		open_call(thread, call, before->end);
	} else if ((before->exit == EXIT_RETURN || before->type == STEP_TARGET) &&
		   return_to(thread, step->address)) {
		return;
	} else if (step->type == STEP_TARGET) {
		call.flags = CALL_TARGET;
		add_to_path(thread, thread->exceptions.count, call);
	} else if (name->function && !name->function_offset &&
		   name->function != thread->calls.items[thread->calls.count - 1].function) {
		open_call(thread, call, 0);
	}
}

static struct error *on_code(struct coresight_flow *flow, const struct traced_core *core,
			     struct flow_thread *thread, const struct trace_step *step)
{
	const struct open_exception *exception = innermost(thread);

	if (step->type == STEP_TARGET && !core->marks_returns && exception->mode == MODE_KERNEL &&
	    step->address == exception->taken.address)
		return close_exception(flow, thread, false);
	if (!trace_needs(flow->trace, NEED_PATHS)) {
		if (thread->calls.count == exception->first_call)
			VECTOR_PUSH(&thread->calls, (struct open_call){ 0 });
		return NULL;
	}

	struct code_name name = name_at(flow->trace, step->address);

	/* What comes after a switch is another thread's, and nothing would say when it ends. */
	if (thread->tid == NO_PID && name.function &&
	    text_equal(trace_string(flow->trace, name.function), "cpu_switch_to"))
		return abandon_thread(flow, thread);
	follow_path(thread, step, &name);
	thread->last_code = *step;
	/* The return from the exception is left out too. */
	if (exception->is_inferred && step->exit == EXIT_RETURN && thread->calls.count == 1)
		return close_exception(flow, thread, true);
	return NULL;
}

static struct error *on_exception(struct coresight_flow *flow, const struct traced_core *core,
				  struct flow_thread *thread, const struct trace_step *step)
{
	if (core->mode == MODE_USER || thread->exceptions.count == MAX_NESTING)
		TRY(abandon_thread(flow, thread));
	if (step->cause == CAUSE_OTHER && !thread->exceptions.count)
		return NULL;
	flow->counts.aborts += step->cause != CAUSE_OTHER;

	/* It came between a call or a return and the first instruction there. */
	if (thread->exceptions.count && thread->last_code.exit != EXIT_OTHER) {
		struct code_name name = name_at(flow->trace, step->address);

		follow_path(thread, step, &name);
	}
	thread->last_code.exit = EXIT_OTHER;
	VECTOR_PUSH(&thread->exceptions,
		    (struct open_exception){ .taken = *step,
					     .mode = core->mode,
					     .cpu = core->cpu,
					     .first_call = thread->calls.count });
	return NULL;
}

static struct error *on_pause(struct coresight_flow *flow, struct flow_thread *thread)
{
	/* Its handler wasn't traced, so its return won't be. */
	if (thread->calls.count == innermost(thread)->first_call)
		return close_exception(flow, thread, false);
	if (thread->tid == NO_PID)
		return abandon_thread(flow, thread);
	VECTOR_EACH(exception, &thread->exceptions)
		exception->path.is_cut = true;
	thread->last_code.exit = EXIT_OTHER;
	return NULL;
}

static struct error *on_user_mode(struct coresight_flow *flow, struct flow_thread *thread)
{
	while (thread->exceptions.count)
		TRY(close_exception(flow, thread, innermost(thread)->mode != MODE_USER));
	return NULL;
}

static struct error *step_within_fault(struct coresight_flow *flow, const struct traced_core *core,
				       struct flow_thread *thread, const struct trace_step *step)
{
	switch (step->type) {
	case STEP_CONTEXT:
		return core->mode == MODE_USER ? on_user_mode(flow, thread) : NULL;
	case STEP_CODE:
	case STEP_TARGET:
		return on_code(flow, core, thread, step);
	case STEP_EXCEPTION:
		return on_exception(flow, core, thread, step);
	case STEP_EXCEPTION_RETURN:
		return close_exception(flow, thread, false);
	case STEP_PAUSE:
		return on_pause(flow, thread);
	case STEP_LOSS:
		break;
	}
	return abandon_thread(flow, thread);
}

static void free_thread(void *pointer)
{
	struct flow_thread *thread = pointer;

	VECTOR_EACH(exception, &thread->exceptions)
		VECTOR_FREE(&exception->path.calls);
	VECTOR_FREE(&thread->exceptions);
	VECTOR_FREE(&thread->calls);
	free(thread);
}

/*
 * An address filter leaves an abort out with the code that took it. But arm64 enters do_mem_abort
 * once for each abort, and do_page_fault once for each that is a page fault. handle_mm_fault won't
 * do: retries and get_user_pages call it too.
 */
static bool enters_handler(struct coresight_flow *flow, const struct traced_core *core,
			   const struct flow_thread *thread, const struct trace_step *step)
{
	if ((step->type != STEP_CODE && step->type != STEP_TARGET) || core->mode != MODE_KERNEL ||
	    flow->counts.user_code ||
	    (thread && !innermost_abort(thread, thread->exceptions.count)->is_inferred))
		return false;

	struct code_name name = name_at(flow->trace, step->address);
	const char *function =
		name.function_offset ? NULL : trace_string(flow->trace, name.function);
	bool is_outer = function && text_equal(function, "do_mem_abort");

	flow->counts.named_steps += name.function != 0;
	flow->sees_outer_handler |= is_outer;
	return !core->follows_abort && (is_outer || (function && !flow->sees_outer_handler &&
						     text_equal(function, "do_page_fault")));
}

static struct error *infer_abort(struct coresight_flow *flow, const struct traced_core *core,
				 struct flow_thread *thread)
{
	TRY(abandon_thread(flow, thread));
	flow->counts.handler_entries++;
	VECTOR_PUSH(&thread->exceptions, (struct open_exception){ .taken.cause = CAUSE_ANY_ABORT,
								  .cpu = core->cpu,
								  .is_inferred = true });
	return NULL;
}

static void count_step(struct flow_counts *counts, const struct traced_core *core,
		       const struct trace_step *step)
{
	counts->user_steps += core->mode == MODE_USER;
	counts->user_code +=
		core->mode == MODE_USER && (step->type == STEP_CODE || step->type == STEP_TARGET ||
					    step->type == STEP_EXCEPTION);
	counts->kernel_code += core->mode == MODE_KERNEL && step->type == STEP_CODE;
	counts->kernel_targets += core->mode == MODE_KERNEL && step->type == STEP_TARGET;
	counts->losses += step->type == STEP_LOSS && !core->is_in_gap;
}

struct error *coresight_flow_step(struct coresight_flow *flow, struct traced_core *core,
				  const struct trace_step *step)
{
	if (step->type == STEP_CONTEXT) {
		core->mode = step->mode;
		core->tid = step->tid;
	}
	count_step(&flow->counts, core, step);
	core->is_in_gap = step->type == STEP_LOSS;

	int32_t tid = core->tid == NO_PID ? flow->tid : core->tid;
	uint64_t key = thread_key(core, tid);
	struct flow_thread *thread = map_get_pointer(&flow->threads, key);
	bool is_abort = step->type == STEP_EXCEPTION && step->cause != CAUSE_OTHER;
	bool is_entry = enters_handler(flow, core, thread, step);

	if (step->type != STEP_PAUSE && step->type != STEP_CONTEXT)
		core->follows_abort = is_abort;
	if (!thread && !is_abort && !is_entry)
		return NULL;
	if (!thread) {
		thread = NEW(struct flow_thread);
		thread->tid = tid;
		map_set_pointer(&flow->threads, key, thread);
	}
	TRY(is_entry ? infer_abort(flow, core, thread) : NULL);
	TRY(step_within_fault(flow, core, thread, step));
	if (!thread->exceptions.count) {
		map_remove(&flow->threads, key);
		free_thread(thread);
	}
	return NULL;
}

struct error *coresight_flow_abandon(struct coresight_flow *flow)
{
	MAP_EACH(entry, &flow->threads)
		TRY(abandon_thread(flow, entry->pointer));
	map_free_pointers(&flow->threads, free_thread);
	return NULL;
}

void coresight_flow_free(struct coresight_flow *flow)
{
	map_free_pointers(&flow->threads, free_thread);
	map_free(&flow->processes);
}
