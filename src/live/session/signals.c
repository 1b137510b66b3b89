#include "live/session/signals.h"

#include "base/file.h"
#include "base/temporary.h"
#include "base/units.h"

#include <errno.h>
#include <signal.h>

enum { GRACE_MS = 2000, SIGNALS_TO_GIVE_UP = 4, STALLED_SECONDS = 2 };

static volatile sig_atomic_t command_pid;
static volatile sig_atomic_t wake = -1;
static volatile sig_atomic_t in_a_row; /* Signals, each soon after the one before. */
static volatile sig_atomic_t latest; /* Its number, or 0. */
static volatile sig_atomic_t latest_ms;
static volatile sig_atomic_t forwarded;
static volatile sig_atomic_t hears_usr2;
static volatile sig_atomic_t has_usr2;
static volatile sig_atomic_t is_impatient; /* A second signal came, so the output is watched. */

/* Wraps every 24 days, which only the differences see. */
static int now_ms(void)
{
	return (int)(clock_ns(CLOCK_MONOTONIC) / NS_PER_MS & INT32_MAX);
}

static int ms_since_latest(void)
{
	return (now_ms() - latest_ms) & INT32_MAX;
}

static _Noreturn void give_up(void)
{
	temporary_remove_all();
	_exit(STATUS_SIGNALLED + latest);
}

/* The alarm makes a write that is getting anywhere return, so only a stalled one stays the same. */
static void watch_output(void)
{
	static unsigned seen, seconds;
	unsigned pending = file_pending_write();

	seconds = pending && pending == seen ? seconds + 1 : 0;
	seen = pending;
	if (seconds >= STALLED_SECONDS)
		give_up();
	alarm(1);
}

static void take_request(int number, const siginfo_t *info)
{
	bool is_for_both =
		number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;

	/* `timeout` sends two, so a second is no reason to lose what can still be written. */
	if (latest && !is_impatient) {
		is_impatient = 1;
		watch_output();
	}
	in_a_row = latest && ms_since_latest() < GRACE_MS ? in_a_row + 1 : 1;
	latest = number;
	latest_ms = now_ms();
	/* The terminal's signals reach the command without our help. */
	if (command_pid &&
	    (!is_for_both || (info->si_code != SI_KERNEL && info->si_pid != command_pid))) {
		kill(command_pid, is_for_both ? number : SIGTERM);
		forwarded = 1;
	}
	if (in_a_row >= SIGNALS_TO_GIVE_UP)
		give_up();
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	const uint64_t one = 1;
	int saved = errno;

	if (number == SIGALRM && is_impatient)
		watch_output();
	else if (number == SIGUSR2)
		has_usr2 = 1;
	else if (number != SIGCHLD)
		take_request(number, info);
	if (wake >= 0 && write(wake, &one, sizeof(one)) < 0)
		wake = -1;
	errno = saved;
}

void signals_watch(int32_t command, int wake_fd)
{
	static const int watched[] = { SIGINT,	SIGTERM,   SIGHUP, SIGQUIT, SIGALRM,
				       SIGXCPU, SIGVTALRM, SIGPWR, SIGCHLD };
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };
	struct sigaction before;

	command_pid = command;
	wake = wake_fd;
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < COUNT_OF(watched); i++) {
		sigaction(watched[i], &action, &before);
		if (watched[i] == SIGHUP && before.sa_handler == SIG_IGN) /* Under nohup. */
			sigaction(SIGHUP, &before, NULL);
	}
	/* These are meant for the command, or for perf, and must not cost what isn't written yet.
	 */
	signal(SIGUSR1, SIG_IGN);
	if (hears_usr2)
		sigaction(SIGUSR2, &action, NULL);
	else
		signal(SIGUSR2, SIG_IGN);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		signal(number, SIG_IGN);
}

void signals_hear_usr2(void)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction before;

	hears_usr2 = 1;
	/* If it is ignored, a command that is yet to be forked must find it so. */
	if (sigaction(SIGUSR2, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
		sigaction(SIGUSR2, &action, NULL);
}

bool signals_take_usr2(void)
{
	if (!has_usr2)
		return false;
	has_usr2 = 0;
	return true;
}

int signals_latest(void)
{
	return latest;
}

void signals_unwatch(void)
{
	command_pid = 0;
	wake = -1;
}

bool signals_want_stop(void)
{
	if (!command_pid)
		return in_a_row > 0;
	/* `timeout` signals pgflt and then its whole group, so two forwarded signals may be one. */
	return forwarded ? ms_since_latest() >= GRACE_MS : in_a_row > 1;
}
