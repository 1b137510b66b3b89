#include "live/tracepoints/raw_syscalls.h"

/* The number that perf gives the program counter. */
#if defined(__x86_64__) || defined(__i386__)
#define PROGRAM_COUNTER_REGISTER 8
#elif defined(__aarch64__)
#define PROGRAM_COUNTER_REGISTER 32
#elif defined(__arm__)
#define PROGRAM_COUNTER_REGISTER 15
#else
#define PROGRAM_COUNTER_REGISTER 0
#endif

struct error *raw_syscalls_find(struct tracepoints *tracepoints, struct raw_syscalls *raw)
{
	TRY(tracepoints_find(tracepoints, "raw_syscalls/sys_enter", &raw->entry));
	TRY(tracepoints_find(tracepoints, "raw_syscalls/sys_exit", &raw->exit));
	raw->entry_number = tracepoint_format_find(raw->entry.format, "id");
	raw->arguments = tracepoint_format_find(raw->entry.format, "args");
	raw->arguments.size /= SYSCALL_ARGUMENTS;
	raw->exit_number = tracepoint_format_find(raw->exit.format, "id");
	raw->result = tracepoint_format_find(raw->exit.format, "ret");
	return NULL;
}

void raw_syscalls_sample(struct perf_event_attr *attr, uint32_t features)
{
	if (!(features & PERF_HAS_REGISTERS))
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user = UINT64_C(1) << PROGRAM_COUNTER_REGISTER;
}

/* A 32-bit program's high addresses aren't negative, but its errors are. */
static int64_t widen_result(uint32_t result)
{
	struct syscall as_signed = { .result = (int32_t)result };

	return syscall_failed(&as_signed) ? as_signed.result : (int64_t)result;
}

bool raw_syscalls_decode(const struct raw_syscalls *raw, const struct event_spec *spec,
			 const struct perf_sample *sample, struct raw_syscall *call)
{
	bool is_entry = spec->attr.config == raw->entry.id;
	struct traced_member argument = raw->arguments;
	struct reader record = sample->raw;

	*call = (struct raw_syscall){
		.number = (int32_t)traced_value(&record,
						is_entry ? raw->entry_number : raw->exit_number),
		.is_32_bit = sample->register_abi ? sample->register_abi == PERF_SAMPLE_REGS_ABI_32
						  : sizeof(long) == sizeof(uint32_t),
		.ip = perf_sample_register(&spec->layout, sample, PROGRAM_COUNTER_REGISTER),
	};
	for (size_t i = 0; is_entry && i < SYSCALL_ARGUMENTS; i++) {
		call->arguments[i] = traced_value(&record, argument) &
				     (call->is_32_bit ? UINT32_MAX : UINT64_MAX);
		argument.offset = (uint16_t)(argument.offset + argument.size);
	}
	if (!is_entry) {
		uint64_t result = traced_value(&record, raw->result);

		call->result = call->is_32_bit ? widen_result((uint32_t)result) : (int64_t)result;
	}
	return !record.failed;
}
