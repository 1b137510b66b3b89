#if HAVE_CTF

#include "format/ctf/faults.h"

#include "base/text.h"
#include "format/ctf/ctf.h"
#include "format/recording/records.h"

static int role_named(const char *name)
{
	static const struct {
		const char *name;
		int role;
	} roles[] = {
		{ "page_fault", ROLE_FAULT + MODE_UNKNOWN },
		{ "page_fault_user", ROLE_FAULT + MODE_USER },
		{ "page_fault_kernel", ROLE_FAULT + MODE_KERNEL },
		{ "x86_exceptions_page_fault_user", ROLE_FAULT + MODE_USER },
		{ "x86_exceptions_page_fault_kernel", ROLE_FAULT + MODE_KERNEL },
		{ "exceptions:page_fault_user", ROLE_FAULT + MODE_USER },
		{ "exceptions:page_fault_kernel", ROLE_FAULT + MODE_KERNEL },
		{ "handle_mm_fault_entry", ROLE_HANDLER_ENTRY },
		{ "handle_mm_fault_exit", ROLE_HANDLER_EXIT },
		{ "handle_mm_fault_return", ROLE_HANDLER_EXIT }, /* Before LTTng 2.13. */
		{ "sched_switch", ROLE_SWITCH },
		{ "sched_process_fork", ROLE_FORK },
		{ "sched_process_exec", ROLE_EXEC },
		{ "sched_process_exit", ROLE_EXIT },
		{ "lttng_statedump_process_state", ROLE_DUMPED_THREAD },
	};

	for (size_t i = 0; i < COUNT_OF(roles); i++)
		if (text_equal(name, roles[i].name))
			return roles[i].role;
	name += text_starts(name, "compat_") ? strlen("compat_") : 0;
	if (text_starts(name, "syscall_entry_"))
		return ROLE_SYSCALL_ENTRY;
	return text_starts(name, "syscall_exit_") ? ROLE_SYSCALL_EXIT : ROLE_NONE;
}

int ctf_role_of(struct ctf_class *class)
{
	if (!class->is_known)
		class->role = role_named(class->name);
	class->is_known = true;
	return class->role;
}

/* pgflt's exports use x86's bits on every architecture, and say which of them are known. */
static void read_error_code(const struct ctf_event *read, enum architecture architecture,
			    struct fault_event *fault)
{
	uint64_t known = ctf_number(read, CTF_ERROR_CODE_KNOWN, 0xff);

	if (!ctf_has(read, CTF_ERROR_CODE))
		return;
	if (ctf_has(read, CTF_ERROR_CODE_KNOWN) ||
	    (architecture != ARCHITECTURE_X86 && text_starts(read->class->name, "x86_")))
		architecture = ARCHITECTURE_X86;
	error_code_read(architecture, ctf_number(read, CTF_ERROR_CODE, 0), fault);
	if (!(known & CTF_PRESENT))
		fault->evidence = 0;
	if (!(known & CTF_WRITE))
		fault->access = ACCESS_UNKNOWN;
}

static void read_pgflts_fields(const struct ctf_event *read, struct fault_event *fault)
{
	const char *type = ctf_text(read, CTF_TYPE);

	for (uint8_t i = 0; i < FAULT_TYPES && type; i++)
		if (text_equal(type, fault_type_names[i]))
			fault->type = i;
	fault->weight = (uint32_t)ctf_number(read, CTF_WEIGHT, 1);
	fault->evidence = evidence_upgrade((uint16_t)ctf_number(read, CTF_EVIDENCE, 0));
	fault->duration_ns = ctf_number(read, CTF_DURATION, UNMEASURED);
	fault->blocked_ns = ctf_number(read, CTF_BLOCKED, UNMEASURED);
	fault->sampled = SAMPLED_DURATION | SAMPLED_BLOCKED;
}

bool ctf_fault_of(const struct ctf_event *read, enum architecture architecture, struct event *event)
{
	int role = ctf_role_of(read->class);
	struct fault_event *fault = &event->fault;

	if (!ctf_role_is_fault(role))
		return false;
	*event = (struct event){ .type = EVENT_FAULT,
				 .cpu = read->cpu,
				 .time_ns = read->time_ns,
				 .fault = { .weight = 1, .mode = (uint8_t)(role - ROLE_FAULT) } };
	read_error_code(read, architecture, fault);
	fault->evidence |= (uint16_t)((ctf_has(read, CTF_IP) ? 0 : EVIDENCE_NO_IP) |
				      (ctf_has(read, CTF_ADDRESS) ? 0 : EVIDENCE_NO_ADDRESS));
	if (ctf_has(read, CTF_EVIDENCE))
		read_pgflts_fields(read, fault);
	if (!(fault->evidence & EVIDENCE_NO_IP))
		fault->ip = ctf_number(read, CTF_IP, 0);
	if (!(fault->evidence & EVIDENCE_NO_ADDRESS))
		fault->address = ctf_number(read, CTF_ADDRESS, 0);
	return true;
}

#endif
