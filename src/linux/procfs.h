/* Reads /proc. A process can vanish at any moment, so failure here is an answer, not an error. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/id_list.h"
#include "base/reader.h"
#include "trace/event.h"

struct proc_stat {
	char comm[64];
	char state;
	bool is_exiting;
	int32_t parent;
	uint64_t minor;
	uint64_t major;
	uint64_t children_minor; /* Of children that have been waited for. */
	uint64_t children_major;
	uint64_t user_ticks;
	uint64_t threads;
	uint64_t start_time;
	uint64_t heap_start; /* 0 where the kernel withholds it. */
};

/* A process shows as a zombie once its first thread has ended, though others run on. */
static inline bool proc_stat_is_running(const struct proc_stat *stat, bool is_of_process)
{
	return (stat->state != 'Z' && stat->state != 'X') || (is_of_process && stat->threads > 1);
}

/* Appends /proc/PID/NAME, or /proc/PID/task/TID/NAME unless `tid` is NO_PID. */
bool proc_read(int32_t pid, int32_t tid, const char *name, struct buffer *contents);
/* One thread's, or with NO_PID the whole process's. */
bool proc_stat(int32_t pid, int32_t tid, struct proc_stat *stat);
/* The first number after `key` in a thread's status file: "Tgid", "Uid". */
bool proc_status_number(int32_t tid, const char *key, uint64_t *number);
/* Whether a thread has this number, even a zombie. It needs no /proc. */
bool proc_exists(int32_t tid);
/* Whether a process has a thread that hasn't ended. */
bool proc_is_running(int32_t pid);
void proc_list_processes(id_list *pids);
/* Adds the running processes below `ancestors`, parents first, but for pgflt and what it began. */
void proc_list_descendants(const id_list *ancestors, id_list *found);
void proc_list_threads(int32_t pid, id_list *tids);
/* The inode of pgflt's pid namespace, or 0 for the machine's own. */
MUST_CHECK struct error *proc_pid_namespace(uint32_t *inode);

/* Takes one line of a maps file. `path` holds the text that the event points to. */
bool proc_parse_mapping(struct reader *lines, struct buffer *path, struct map_event *map);
