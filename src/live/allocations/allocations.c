#include "live/allocations/allocations.h"

#if HAVE_ALLOCATIONS

#include "live/allocations/holder.h"
#include "live/allocations/preload.h"
#include "live/allocations/receiver.h"
#include "symbol/names.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct allocations {
	struct target target;
	struct file_holder holder;
};

struct command_start {
	struct program_start start;
	char **command;
};

static int exec_with(struct program_start *start, char *const *environment)
{
	execvpe(start->path, CONTAINER_OF(start, struct command_start, start)->command,
		environment);
	return errno;
}

static int exec_command(const struct target *target)
{
	const struct file_holder *holder =
		&CONTAINER_OF(target, struct allocations, target)->holder;
	struct command_start command = { { AT_FDCWD, target->command[0],
					   preload_search_path(environ), environ, exec_with },
					 target->command };
	struct preload preload = { holder->channel };
	AUTO_FREE char *folder = string_format("/proc/%d", holder->pid);
	struct stat library;

	/* /proc may be that of another namespace. */
	if (!preload_init(&preload, folder) || fstat(holder->library, &library) != 0 ||
	    library.st_ino != preload.inode || library.st_uid != preload.owner)
		return exec_with(&command.start, environ);
	return preload_start(&preload, &command.start, clock_ns(CLOCK_MONOTONIC));
}

struct error *allocations_open(const struct target **target, struct trace *trace,
			       struct allocations **opened)
{
	if ((*target)->kind != TARGET_COMMAND) {
		remark(&trace->remarks, REMARK_WARNING,
		       "allocations aren't followed: that works only on a command that pgflt "
		       "launches");
		return NULL;
	}

	struct allocations *allocations = *opened = NEW(struct allocations);

	allocations->target = **target;
	allocations->target.exec = exec_command;
	*target = &allocations->target;
	TRY(error_context(file_holder_start(&allocations->holder, &allocations->target.run_as),
			  "cannot use --allocations"));
	preload_read_namespaces(&allocations->holder.channel->namespaces);
	return NULL;
}

struct error *allocations_add(struct allocations *allocations, struct session *session)
{
	struct trace *trace = session_events(session)->trace;

	if (!allocations)
		return NULL;
	trace->info.flags |= TRACE_ALLOCATIONS;
	names_offer_file(trace->names, allocations->holder.library);
	return allocation_receiver_add(session, allocations->holder.channel);
}

void allocations_close(struct allocations *allocations)
{
	if (allocations)
		file_holder_stop(&allocations->holder);
	free(allocations);
}

#else

struct error *allocations_open(const struct target **target, struct trace *trace,
			       struct allocations **opened)
{
	return error_remedy(error_new("this build has no --allocations"),
			    "use a build with libdw, for x86-64 or ARM: pgflt --version shows "
			    "+allocations");
}

struct error *allocations_add(struct allocations *allocations, struct session *session)
{
	return NULL;
}

void allocations_close(struct allocations *allocations)
{
}

#endif
