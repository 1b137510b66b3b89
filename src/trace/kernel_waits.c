#include "trace/kernel_waits.h"

#include "base/text.h"

#define FAULT_ENTRIES "exc_page_fault,page_fault,do_mem_abort,do_DataAbort,do_PrefetchAbort"
#define SYSCALL_ENTRIES "entry_SYS*,do_syscall_*,do_fast_syscall_32,do_int80_*,el0_svc*,do_el0_svc*"
#define SYSCALLS "sys_*,__x64_sys_*,__ia32_sys_*,__arm64_sys_*,__se_sys_*,__do_sys_*"
#define UNLOCKS "rwsem_wake,up_write,up_read,downgrade_write,__mutex_unlock_slowpath"
#define RWSEM_WAITS "rwsem_down_read_slowpath,rwsem_down_write_slowpath"
#define LOCK_WAITS RWSEM_WAITS ",__mutex_lock*"
#define PAGE_WAITS "io_schedule*,folio_wait_bit*,wait_on_page_bit*,__folio_lock*,__lock_page*"
#define FILE_READS "filemap_fault,*_filemap_fault,do_*sync_mmap_readahead,page_cache_*_ra"
#define FILE_WRITES "*page_mkwrite,fault_dirty_shared_page,file_update_time"
#define MMAP_LOCKERS "lock_mm_and_find_vma,mmap_read_lock_killable"
#define ARCH_HANDLERS "do_user_addr_fault,do_page_fault"
#define FAULT_HANDLERS "handle_mm_fault,__handle_mm_fault,hugetlb_fault"

/* A function that is inlined, or ends in a jump, is in no stack. So most rules name several. */
const struct wait_rule wait_rules[] = {
	{ CAUSE_MEMORY_HIGH, "*mem_cgroup_handle_over_high" },
	{ CAUSE_CGROUP_RECLAIM, "try_to_free_mem_cgroup_pages" },
	{ CAUSE_RECLAIM,
	  "try_to_free_pages,throttle_direct_reclaim,reclaim_throttle,*node_reclaim" },
	{ CAUSE_COMPACTION, "compact_zone,try_to_compact_pages" },
	{ CAUSE_RECLAIM, "congestion_wait,schedule_timeout*", "__alloc_pages_slowpath" },
	{ CAUSE_USERFAULT, "handle_userfault" },
	{ CAUSE_DIRTY_THROTTLE, "balance_dirty_pages*" },
	{ CAUSE_WRITEBACK, "folio_wait_writeback*,wait_on_page_writeback*" },
	/* Another thread is moving the page, for whatever reason. That looks like a wait for swap.
	 */
	{ CAUSE_UNKNOWN, "*migration_entry_wait*,*softleaf_entry_wait*" },
	{ CAUSE_MMAP_LOCK, RWSEM_WAITS, MMAP_LOCKERS },
	{ CAUSE_FS_LOCK,
	  LOCK_WAITS ",percpu_rwsem_wait,wait_transaction_*,*jbd2_log_wait_*,"
		     "xlog_grant_head_wait,wait_current_trans",
	  FILE_READS "," FILE_WRITES },
	{ CAUSE_SWAP, PAGE_WAITS ",submit_bio_wait",
	  "do_swap_page,shmem_swapin*,swapin_readahead" },
	{ CAUSE_DISK, PAGE_WAITS, FILE_READS },
	{ CAUSE_DISK, "read_pages,filemap_read_folio" },
	/* Before Linux 6.4 the architecture's code takes mmap_lock itself, outside the handlers. */
	{ CAUSE_UNKNOWN, FAULT_HANDLERS },
	{ CAUSE_MMAP_LOCK, RWSEM_WAITS, ARCH_HANDLERS },
	{ 0 },
};

bool kernel_function_matches(const char *patterns, const char *function)
{
	AUTO_FREE char *name = string_format("%.*s", (int)strcspn(function, ".;"), function);

	return text_matches_any(patterns, name);
}

static const char *next_function(const char *function)
{
	const char *end = strchr(function, ';');

	return end ? end + 1 : NULL;
}

static bool has_any(const char *place, const char *patterns)
{
	for (; place; place = next_function(place))
		if (kernel_function_matches(patterns, place))
			return true;
	return false;
}

static enum cause cause_at(const char *place)
{
	/* /proc names one function, and passes over those of the lock itself. */
	if (place && kernel_function_matches(MMAP_LOCKERS "," ARCH_HANDLERS, place))
		return CAUSE_MMAP_LOCK;
	for (const struct wait_rule *rule = wait_rules; rule->cause; rule++)
		if (has_any(place, rule->functions) &&
		    (!rule->callers || has_any(place, rule->callers)))
			return rule->cause;
	return CAUSE_UNKNOWN;
}

struct kernel_wait kernel_wait_at(const char *place)
{
	return (struct kernel_wait){ (uint8_t)cause_at(place), has_any(place, LOCK_WAITS),
				     has_any(place, UNLOCKS), has_any(place, SYSCALL_ENTRIES) };
}

enum cause kernel_wait_cause(struct trace *trace, wait_causes *known, string_id place)
{
	uint8_t *cause = side_table_at(&known->table, trace_side_tables(trace, ID_STRING),
				       sizeof(*cause), place);

	if (!*cause)
		*cause = (uint8_t)cause_at(trace_string(trace, place));
	return *cause;
}

string_id kernel_wait_call(struct strings *strings, const char *place)
{
	for (const char *function = place; function; function = next_function(function)) {
		if (!kernel_function_matches(SYSCALLS, function))
			continue;

		const char *name = strstr(function, "sys_") + strlen("sys_");

		return strings_add_bytes(strings, name, strcspn(name, ".;"));
	}
	/* These calls may jump to their work, and so leave no frame. */
	if (has_any(place, "ksys_mmap_pgoff"))
		return strings_add(strings, "mmap");
	return has_any(place, "do_mprotect_pkey") ? strings_add(strings, "mprotect") : 0;
}

bool kernel_wait_is_tracing(const char *function)
{
	return kernel_function_matches("bpf_prog_*,bpf_trace_run*,__bpf_trace_*,__traceiter_*",
				       function);
}

bool kernel_wait_is_entry(const char *function)
{
	return kernel_function_matches(FAULT_ENTRIES, function);
}
