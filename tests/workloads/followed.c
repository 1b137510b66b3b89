/*
 * followed WHAT [FILE]: does something that ptrace could disturb, and exits with 0 only if it went
 * as it does untraced.
 */
#include "pages.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>

enum { PAGES = 24, SIGNALS = 100, STOPS = 24, WORKERS = 2, WAIT_MS = 300 };

static int file;
static volatile sig_atomic_t handled, is_done;

/* A shared, read-only mapping is always split, which takes calls made in this thread. */
static void map_once(void)
{
	char *pages = map_pages(PAGES, PROT_READ, MAP_SHARED, file);

	MUST(pages[0] == 'x' && munmap(pages, PAGES * PAGE) == 0);
}

static void *keep_mapping(void *unused)
{
	while (!is_done)
		map_once();
	return unused;
}

static void start_workers(void)
{
	for (int i = 0; i < WORKERS; i++)
		MUST(pthread_create(&(pthread_t){ 0 }, NULL, keep_mapping, NULL) == 0);
}

static int status_of(pid_t child, int options)
{
	int status;

	MUST(TEMP_FAILURE_RETRY(waitpid(child, &status, options)) == child);
	return status;
}

static void count_signal(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)context;
	if (info->si_code != SI_QUEUE || info->si_value.sival_int != handled++)
		_exit(1);
}

static void handle(int number)
{
	struct sigaction action = { .sa_sigaction = count_signal, .sa_flags = SA_SIGINFO };

	MUST(sigaction(number, &action, NULL) == 0);
}

/* Each arrives once, in order, and with its value. */
static void take_signals(void)
{
	handle(SIGRTMIN);

	pid_t child = fork();

	for (int i = 0; !child && i < SIGNALS; i++)
		MUST(sigqueue(getppid(), SIGRTMIN, (union sigval){ i }) == 0);
	if (!child)
		_exit(0);
	while (handled < SIGNALS)
		map_once();
	MUST(status_of(child, 0) == 0);
}

static void stop_and_continue(void)
{
	volatile char *progress =
		map_pages(1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	pid_t child = fork();

	if (!child) {
		/* The kernel discards SIGTSTP in an orphaned group, which the parent's may be. */
		MUST(setpgid(0, 0) == 0 && signal(SIGTSTP, SIG_DFL) != SIG_ERR);
		for (start_workers();; *progress = 1)
			map_once();
	}
	for (int i = 0; i < STOPS; i++) {
		int number = i % 2 ? SIGTSTP : SIGSTOP;

		/* It would wait here for ever if a stop had outlived its SIGCONT. */
		for (*progress = 0; !*progress;)
			usleep(200);
		kill(child, number);
		if (i % 4 < 2) {
			MUST(WSTOPSIG(status_of(child, WUNTRACED)) == number);
			*progress = 0;
			usleep(5000);
			MUST(!*progress);
		} else {
			usleep((unsigned)i * 20);
		}
		kill(child, SIGCONT);
	}
	kill(child, SIGKILL);
	MUST(WTERMSIG(status_of(child, 0)) == SIGKILL);
}

/* Ignored signals neither end a wait nor put its end off. A handled one ends it. */
static void wait_through_signals(void)
{
	int poller = epoll_create1(0);
	struct epoll_event event;
	pid_t parent = getpid(), child = fork();

	while (!child) {
		if (kill(parent, SIGWINCH) != 0)
			_exit(1);
		usleep(10000);
	}

	long long began = clock_ns(CLOCK_MONOTONIC);

	MUST(epoll_wait(poller, &event, 1, WAIT_MS) == 0);
	MUST(clock_ns(CLOCK_MONOTONIC) - began >= WAIT_MS * 1000000LL);

	sigset_t wanted, none;

	sigemptyset(&none);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGALRM);
	sigaddset(&wanted, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &wanted, NULL);
	ualarm(100000, 0);
	MUST(sigwaitinfo(&wanted, NULL) == SIGALRM);
	handle(SIGRTMIN);
	sigqueue(parent, SIGRTMIN, (union sigval){ 0 });
	MUST(epoll_pwait(poller, &event, 1, -1, &none) == -1 && errno == EINTR && handled == 1);
	kill(child, SIGKILL);
}

/* Processes end, or run another program, while their threads are mapping. */
static void end_abruptly(void)
{
	for (int i = 0; i < 12; i++) {
		pid_t child = fork();

		if (!child) {
			start_workers();
			map_once();
			if (i % 2)
				execl("/proc/self/exe", "followed", "seven", NULL);
			_exit(7);
		}
		MUST(status_of(child, 0) == W_EXITCODE(7, 0));
	}
}

static void debug_child(void)
{
	pid_t child = fork();

	if (!child) {
		MUST(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		raise(SIGUSR1);
		_exit(0);
	}
	MUST(WSTOPSIG(status_of(child, 0)) == SIGUSR1);
	MUST(ptrace(PTRACE_CONT, child, 0, 0) == 0 && status_of(child, 0) == 0);
}

/* Maps without pause until its input has a byte or ends, and then says so. */
static void map_until_told(void)
{
	start_workers();
	await_tracer();
	is_done = 1;
	map_once();
	puts("done");
}

int main(int argc, char **argv)
{
	MUST(argc == 2 || (argc == 3 && (file = open(argv[2], O_RDONLY)) >= 0));
	if (!strcmp(argv[1], "signals"))
		take_signals();
	else if (!strcmp(argv[1], "stops"))
		stop_and_continue();
	else if (!strcmp(argv[1], "waits"))
		wait_through_signals();
	else if (!strcmp(argv[1], "endings"))
		end_abruptly();
	else if (!strcmp(argv[1], "debugger"))
		debug_child();
	else if (!strcmp(argv[1], "busy"))
		map_until_told();
	else if (!strcmp(argv[1], "identity"))
		printf("%d %d\n", (int)geteuid(), (int)getegid());
	else if (!strcmp(argv[1], "fexecve"))
		fexecve(file, (char *[]){ "followed", "identity", NULL }, environ);
	else
		return 7;
	return 0;
}
