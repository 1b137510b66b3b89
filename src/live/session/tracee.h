/* A target made concrete: where events must be opened, and when it is over. */
#pragma once

#include "live/session/kernel_count.h"
#include "live/session/launch.h"
#include "live/session/survivors.h"
#include "trace/trace.h"

struct attach_point {
	int pid; /* As perf_event_open takes it: a thread, -1 for all, or a cgroup's descriptor. */
	bool is_cgroup;
	bool is_bystander; /* An untraced thread, followed only for its mappings. */
};

struct tracee {
	const struct target *target;
	struct trace *trace;
	struct launch launch;
	struct kernel_count count;
	id_list processes; /* That were running before, whose state must be read. */
	struct map attached; /* Threads given out as attach points. */
	struct survivors family; /* With `descendants`: all that must end before tracing does. */
	size_t named; /* How many of `processes` the target names. Their descendants follow. */
	uint64_t attached_ns; /* When the last of those was attached. */
	uint64_t uid;
	int cgroup_fd;
	bool found_late_threads; /* They started during the attach. */
};

typedef struct error *attach_function(void *context, const struct attach_point *point);

/* Checks the target and forks its command. Close the tracee whatever this returns. */
MUST_CHECK struct error *tracee_open(struct tracee *tracee, const struct target *target,
				     struct trace *trace);
void tracee_close(struct tracee *tracee);

/* Gives `attach` each point not given before. Its ESRCH errors are threads that have just ended. */
MUST_CHECK struct error *tracee_attach(struct tracee *tracee, attach_function *attach,
				       void *context);
/* Shows it an event from a ring. False for one that nothing else should see. */
bool tracee_observe(struct tracee *tracee, const struct event *event);
/* It has been shown every event up to this time. */
void tracee_advance(struct tracee *tracee, uint64_t watermark_ns);
/* Whether events are opened on threads, and not on whole CPUs. */
bool tracee_is_tasks(const struct tracee *tracee);
/* Whether events on a thread should pass to the threads and processes that it starts. */
bool tracee_inherits(const struct tracee *tracee);
/* Whether a thread may have both inherited events and been given its own. */
bool tracee_may_echo(const struct tracee *tracee);
bool tracee_has_ended(const struct tracee *tracee);
/* Whether the target itself has, and not just a command that only sets how long. */
bool tracee_target_has_ended(const struct tracee *tracee);

/* When tracing ends: notes whether a signal came before the end that was asked for. */
void tracee_note_end(const struct tracee *tracee, struct trace *trace);
/* After that, or after an `error`: sees to the command, and sets the trace's exit status. */
void tracee_finish(struct tracee *tracee, struct trace *trace, const struct error *error);
