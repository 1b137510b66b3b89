#include "live/every_page/remote_call.h"

#include "base/file.h"
#include "base/units.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* Indexes into the registers as NT_PRSTATUS has them. */
#if defined(__x86_64__)
enum { PROGRAM_COUNTER = 16, NUMBER = 10, RESULT = 10, REGISTERS = 27, ALIGNMENT = 1 };
static const uint8_t argument_registers[REMOTE_ARGUMENTS] = { 14, 13, 12, 7, 9, 8 };
static const uint8_t instruction[] = { 0x0f, 0x05 };
#elif defined(__aarch64__)
enum { PROGRAM_COUNTER = 32, NUMBER = 8, RESULT = 0, REGISTERS = 34, ALIGNMENT = 4 };
static const uint8_t argument_registers[REMOTE_ARGUMENTS] = { 0, 1, 2, 3, 4, 5 };
static const uint8_t instruction[] = { 0x01, 0x00, 0x00, 0xd4 };
#else
enum { PROGRAM_COUNTER = 15, NUMBER = 7, RESULT = 0, REGISTERS = 18, ALIGNMENT = 4 };
enum { STATUS = 16, THUMB_STATE = 0x0600fc20 };
static const uint8_t argument_registers[REMOTE_ARGUMENTS] = { 0, 1, 2, 3, 4, 5 };
static const uint8_t instruction[] = { 0x00, 0x00, 0x00, 0xef };
#endif

uint64_t remote_find_instruction(int32_t pid, uint64_t vdso_start, uint64_t vdso_end)
{
	AUTO_FREE char *path = string_format("/proc/%d/mem", pid);
	AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = (size_t)MIN(vdso_end - vdso_start, MIB);
	AUTO_FREE uint8_t *code = memory_zeroed(size + 1, 1);

	if (!file_read_at(memory, vdso_start, code, size))
		return 0;
	for (size_t at = 0; at + sizeof(instruction) <= size; at += ALIGNMENT)
		if (memcmp(code + at, instruction, sizeof(instruction)) == 0)
			return vdso_start + at;
	return 0;
}

static bool move_registers(int request, int32_t tid, unsigned long *registers)
{
	struct iovec room = { registers, REGISTERS * sizeof(*registers) };

	return syscall(SYS_ptrace, request, tid, NT_PRSTATUS, &room) == 0;
}

static bool move_signal_mask(int request, int32_t tid, uint64_t *mask)
{
	return syscall(SYS_ptrace, request, tid, sizeof(*mask), mask) == 0;
}

static void replace_register(int32_t tid, size_t index, unsigned long value)
{
	unsigned long registers[MAX_REGISTERS];

	if (!move_registers(PTRACE_GETREGSET, tid, registers))
		return;
	registers[index] = value;
	move_registers(PTRACE_SETREGSET, tid, registers);
}

void remote_replace_argument(int32_t tid, size_t index, unsigned long value)
{
	replace_register(tid, argument_registers[index], value);
}

void remote_replace_result(int32_t tid, long result)
{
	replace_register(tid, RESULT, (unsigned long)result);
}

static void set_options(int32_t tid, long options)
{
	syscall(SYS_ptrace, PTRACE_SETOPTIONS, tid, 0L, options);
}

/* A program can move or unmap its vDSO. */
static bool has_instruction(const struct remote *remote)
{
	unsigned long word;

	return syscall(SYS_ptrace, PTRACE_PEEKTEXT, remote->tid, (unsigned long)remote->instruction,
		       &word) == 0 &&
	       memcmp(&word, instruction, sizeof(instruction)) == 0;
}

bool remote_begin(struct remote *remote)
{
	errno = 0;
	if (!has_instruction(remote) ||
	    !move_registers(PTRACE_GETREGSET, remote->tid, remote->registers) ||
	    !move_signal_mask(PTRACE_GETSIGMASK, remote->tid, &remote->signal_mask)) {
		remote->has_gone = errno == ESRCH;
		return false;
	}
	/* If pgflt were killed halfway, the thread would resume with the wrong registers. */
	set_options(remote->tid, REMOTE_OPTIONS | PTRACE_O_EXITKILL);
	remote->has_gone =
		!move_signal_mask(PTRACE_SETSIGMASK, remote->tid, &(uint64_t){ UINT64_MAX });
	return true;
}

/* Waits for any thread: a process's first isn't reported dead until the others have been reaped. */
static bool run_to_syscall_stop(struct remote *remote)
{
	struct stop stop;
	long signal = 0;

	for (bool resume = true;;) {
		if (resume && syscall(SYS_ptrace, PTRACE_SYSCALL, remote->tid, 0L, signal) != 0)
			return false;
		stop.tid = (int32_t)RETRY_ON_EINTR(waitpid(-1, &stop.status, __WALL));
		if (stop.tid < 0)
			return false;

		int event = stop.status >> 16;
		bool is_ours = stop.tid == remote->tid && WIFSTOPPED(stop.status);

		if (is_ours && WSTOPSIG(stop.status) == SYSCALL_STOP)
			return true;
		resume = is_ours &&
			 (event ? event == PTRACE_EVENT_STOP : WSTOPSIG(stop.status) == SIGSTOP);
		if (resume) {
			/* SIGSTOP can't be blocked. It stops the others now, and this one later. */
			signal = event ? 0 : SIGSTOP;
			remote->left_group_stop |= event && WSTOPSIG(stop.status) != SIGTRAP;
			continue;
		}
		VECTOR_PUSH(remote->deferred, stop);
		if (stop.tid == remote->tid)
			return false;
	}
}

long remote_call(struct remote *remote, long number,
		 const unsigned long arguments[REMOTE_ARGUMENTS])
{
	unsigned long registers[MAX_REGISTERS];

	memcpy(registers, remote->registers, sizeof(registers));
	for (size_t i = 0; i < REMOTE_ARGUMENTS; i++)
		registers[argument_registers[i]] = arguments[i];
	registers[NUMBER] = (unsigned long)number;
	registers[PROGRAM_COUNTER] = (unsigned long)remote->instruction;
#ifdef __arm__
	registers[STATUS] &= ~(unsigned long)THUMB_STATE;
#endif
	remote->has_gone =
		remote->has_gone || !move_registers(PTRACE_SETREGSET, remote->tid, registers);
	/* It stops at the call's entry, and at its exit. */
	for (int stops = 0; stops < 2 && !remote->has_gone; stops++)
		remote->has_gone = !run_to_syscall_stop(remote);
	remote->has_gone =
		remote->has_gone || !move_registers(PTRACE_GETREGSET, remote->tid, registers);
	return remote->has_gone ? -ESRCH : (long)registers[RESULT];
}

void remote_set_result(struct remote *remote, long result)
{
	remote->registers[RESULT] = (unsigned long)result;
}

void remote_end(struct remote *remote)
{
	if (remote->has_gone)
		return;
	move_registers(PTRACE_SETREGSET, remote->tid, remote->registers);
	move_signal_mask(PTRACE_SETSIGMASK, remote->tid, &remote->signal_mask);
	set_options(remote->tid, REMOTE_OPTIONS);
	/* The trap tells whether it is still stopped. A new SIGSTOP could undo a SIGCONT. */
	if (remote->left_group_stop)
		ptrace(PTRACE_INTERRUPT, remote->tid, 0, 0);
}
