/* Stands in for exec and its kin, so that the next program gets the library too. */
#include "live/allocations/helper/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#pragma weak __errno_location
IMPORTED char __libc_single_threaded;

/* Whether a call takes an environment or uses the process's, and how it tells of a failure. */
enum manner { LIKE_EXEC, LIKE_SPAWN, LIKE_SYSTEM, LIKE_POPEN };

struct call {
	struct program_start start;
	enum entry_point entry;
	enum manner manner;
	word arguments[6];
	unsigned environment_at;
	word result;
};

/* While system or popen is given another environment: the process's own. */
static struct {
	char **own;
	bool is_swapped;
} swap;

static void restore_environment(void)
{
	if (!swap.is_swapped)
		return;
	__environ = swap.own;
	swap.is_swapped = false;
}

static int make_call(struct program_start *start, char *const *environment)
{
	struct call *call = (struct call *)start;
	word *with = call->arguments;
	const bool swaps = call->manner >= LIKE_SYSTEM && environment != __environ;

	if (swaps) {
		swap.own = __environ;
		SHARED_STORE(swap.is_swapped, true);
		__environ = (char **)environment;
	} else if (call->manner < LIKE_SYSTEM) {
		with[call->environment_at] = (word)environment;
	}
	call->result = ((any_function *)originals[call->entry])(with[0], with[1], with[2], with[3],
								with[4], with[5], 0, 0);
	if (swaps)
		restore_environment();
	if (call->manner == LIKE_SPAWN)
		return (int)call->result;

	bool has_failed = call->manner == LIKE_POPEN ? !call->result : (int)call->result == -1;

	return has_failed ? errno : 0;
}

static word start_program(struct call *call, int folder, word path, bool searches)
{
	call->start = (struct program_start){
		.folder = folder,
		.path = (const char *)path,
		.search = searches ? preload_search_path(__environ) : NULL,
		.environment = call->manner >= LIKE_SYSTEM
				       ? __environ
				       : (char *const *)call->arguments[call->environment_at],
		.start = make_call,
	};
	sender_forget_thread();
	if (sender_has_retired())
		make_call(&call->start, call->start.environment);
	else
		preload_start(&preload, &call->start, sender_now());
	return call->result;
}

static word exec(enum entry_point entry, word path, word arguments, word environment)
{
	struct call call = { .entry = entry, LIKE_EXEC, { path, arguments, environment }, 2 };

	return start_program(&call, AT_FDCWD, path, entry == ENTRY_execvpe);
}

STAND_IN(execve)
{
	return exec(ENTRY_execve, a, b, c);
}

STAND_IN(execv)
{
	return exec(ENTRY_execve, a, b, (word)__environ);
}

STAND_IN(execvpe)
{
	return exec(ENTRY_execvpe, a, b, c);
}

STAND_IN(execvp)
{
	return exec(ENTRY_execvpe, a, b, (word)__environ);
}

STAND_IN(execveat)
{
	struct call call = { .entry = ENTRY_execveat, LIKE_EXEC, { a, b, c, d, e }, 3 };

	return start_program(&call, (int)a, b, false);
}

STAND_IN(fexecve)
{
	struct call call = { .entry = ENTRY_fexecve, LIKE_EXEC, { a, b, c }, 2 };

	return start_program(&call, (int)a, (word) "", false);
}

STAND_IN(posix_spawn)
{
	struct call call = { .entry = ENTRY_posix_spawn, LIKE_SPAWN, { a, b, c, d, e, f }, 5 };

	return start_program(&call, AT_FDCWD, b, false);
}

STAND_IN(posix_spawnp)
{
	struct call call = { .entry = ENTRY_posix_spawnp, LIKE_SPAWN, { a, b, c, d, e, f }, 5 };

	return start_program(&call, AT_FDCWD, b, true);
}

/* These take the process's own environment, which can be swapped only if no thread may see it. */
static word start_shell(enum entry_point entry, enum manner manner, word command, word mode)
{
	struct call call = { .entry = entry, manner, { command, mode } };
	bool is_alone = &__libc_single_threaded && __libc_single_threaded;

	return start_program(&call, AT_FDCWD, is_alone ? (word) "/bin/sh" : 0, false);
}

STAND_IN(system)
{
	return start_shell(ENTRY_system, LIKE_SYSTEM, a, 0);
}

STAND_IN(popen)
{
	return start_shell(ENTRY_popen, LIKE_POPEN, a, b);
}

/* A signal's handler may jump out of system, past the frame that holds the other environment. */
#define JUMP(name)                                  \
	STAND_IN(name)                              \
	{                                           \
		restore_environment();              \
		return CALL_ORIGINAL(ENTRY_##name); \
	}
JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)

static word exec_list(enum entry_point entry, word path, word first, va_list rest)
{
	size_t count = 0;
	va_list counted;

	va_copy(counted, rest);
	for (word next = first; next; next = va_arg(counted, word))
		count++;
	va_end(counted);

	word *arguments = __builtin_alloca((count + 1) * sizeof(word));

	arguments[0] = first;
	for (size_t i = 1; i <= count; i++)
		arguments[i] = va_arg(rest, word);
	return exec(entry == ENTRY_execlp ? ENTRY_execvpe : ENTRY_execve, path, (word)arguments,
		    entry == ENTRY_execle ? va_arg(rest, word) : (word)__environ);
}

#define HEAP(name, ...)
#define OTHER(name)
#define LISTING(name)                                                     \
	word stand_in_##name(word path, word first, ...)                  \
	{                                                                 \
		va_list rest;                                             \
                                                                          \
		va_start(rest, first);                                    \
		word result = exec_list(ENTRY_##name, path, first, rest); \
		va_end(rest);                                             \
		return result;                                            \
	}
#include "live/allocations/helper/entry_points.def"
