#include "live/overdue.h"

#include "linux/procfs.h"

struct sighting {
	struct run run;
	struct assembler *assembler;
	struct event event;
};

struct check {
	struct assembler *assembler;
	struct merger *merger;
};

static struct error *deliver(struct run *run)
{
	struct sighting *sighting = CONTAINER_OF(run, struct sighting, run);

	run->exhausted = true;
	return assembler_push(sighting->assembler, &sighting->event);
}

static void destroy(struct run *run)
{
	free(CONTAINER_OF(run, struct sighting, run));
}

/* A thread that sleeps in a fault shows "-1" there, and one that sleeps in a syscall shows its
 * number. */
static bool sleeps_in_syscall(const struct task *task)
{
	AUTO_BUFFER text = { 0 };

	return proc_read(task->pid, task->tid, "syscall", &text) && text.size &&
	       text.bytes[0] >= '0' && text.bytes[0] <= '9';
}

static void visit(void *context, const struct task *task, const struct fault *fault)
{
	const struct check *check = context;

	if (fault->mode != MODE_USER || !sleeps_in_syscall(task))
		return;

	/* It goes through the orderer, because the completion may be in a ring already. */
	struct sighting *sighting = NEW(struct sighting);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	sighting->run = (struct run){ .time_ns = now_ns, .deliver = deliver, .destroy = destroy };
	sighting->assembler = check->assembler;
	sighting->event = (struct event){ .type = EVENT_FAULT_LEFT,
					  .pid = task->pid,
					  .tid = task->tid,
					  .time_ns = now_ns,
					  .fault_began_ns = fault->time_ns };
	merger_add(check->merger, &sighting->run);
}

void overdue_check(struct assembler *assembler, struct merger *merger, uint64_t now_ns)
{
	assembler_each_open(assembler, now_ns - MIN(now_ns, OVERDUE_NS), visit,
			    &(struct check){ assembler, merger });
}
