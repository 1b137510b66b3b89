#include "live/session/signals.h"

#include "base/units.h"

#include <errno.h>
#include <signal.h>

enum { GRACE_MS = 2000, SIGNALS_TO_GIVE_UP = 4 };

static volatile sig_atomic_t command_pid;
static volatile sig_atomic_t wake = -1;
static volatile sig_atomic_t in_a_row; /* Signals, each soon after the one before. */
static volatile sig_atomic_t latest_ms;
static volatile sig_atomic_t forwarded;

/* Wraps every 24 days, which only the differences see. */
static int now_ms(void)
{
	return (int)(clock_ns(CLOCK_MONOTONIC) / NS_PER_MS & INT32_MAX);
}

static int ms_since_latest(void)
{
	return (now_ms() - latest_ms) & INT32_MAX;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	const uint64_t one = 1;
	int saved = errno;

	if (number != SIGCHLD) {
		in_a_row = ms_since_latest() < GRACE_MS ? in_a_row + 1 : 1;
		latest_ms = now_ms();
		/* The terminal's signals reach the command without our help. */
		if (command_pid && info->si_code != SI_KERNEL && info->si_pid != command_pid) {
			kill(command_pid, number);
			forwarded = 1;
		}
		/* The output may be blocked for good. */
		if (in_a_row >= SIGNALS_TO_GIVE_UP) {
			signal(number, SIG_DFL);
			raise(number);
		}
	}
	if (wake >= 0 && write(wake, &one, sizeof(one)) < 0)
		wake = -1;
	errno = saved;
}

void signals_watch(int32_t command, int wake_fd)
{
	static const int watched[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD };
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
