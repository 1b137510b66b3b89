/* Whether this kernel has the functions by which the causes of waits are known. */
#include "cmd/doctor/checks.h"
#include "linux/permission.h"
#include "symbol/kernel/kallsyms.h"
#include "trace/kernel_waits.h"

/* A kernel with none of these was built without the cause itself. */
static const char *const features[CAUSES] = {
	[CAUSE_SWAP] = "*sys_swapon",
	[CAUSE_USERFAULT] = "*sys_userfaultfd",
	[CAUSE_CGROUP_RECLAIM] = "mem_cgroup_*",
	[CAUSE_MEMORY_HIGH] = "mem_cgroup_*",
	[CAUSE_COMPACTION] = "kcompactd*",
};

/* There are too many names to try each, so this looks for a pattern's fixed part. */
static bool has_function(const struct buffer *names, const char *pattern)
{
	const char *part = pattern + strspn(pattern, "*");
	const char *end = names->bytes + names->size;

	for (const char *at = names->bytes;
	     (at = memmem(at, (size_t)(end - at), part, strcspn(part, "*"))); at += strlen(at)) {
		while (at > names->bytes && at[-1])
			at--;
		if (kernel_function_matches(pattern, at))
			return true;
	}
	return false;
}

static bool has_any(const struct buffer *names, const char *patterns)
{
	AUTO_FREE char *copy = string_copy(patterns);

	for (char *rest = copy, *pattern; (pattern = strsep(&rest, ","));)
		if (has_function(names, pattern))
			return true;
	return false;
}

static bool can_tell(const struct buffer *names, enum cause cause)
{
	bool has_rule = false;

	for (const struct wait_rule *rule = wait_rules; rule->cause; rule++) {
		if (rule->cause != cause)
			continue;
		if (has_any(names, rule->functions) &&
		    (!rule->callers || has_any(names, rule->callers)))
			return true;
		has_rule = true;
	}
	return !has_rule || (features[cause] && !has_any(names, features[cause]));
}

static struct error *try_names(void)
{
	CLEANUP(kallsyms_free) struct kallsyms symbols = { 0 };
	struct error *error = kallsyms_read(&symbols, "/proc/kallsyms", "_stext", false);
	AUTO_BUFFER missing = { 0 };

	if (error) {
		error_free(error);
		return error_context(
			permission_denied(PRIVILEGE_KERNEL_SYMBOLS | PRIVILEGE_KERNEL_MODE,
					  ANY_COMMAND),
			"the kernel's stacks have no names");
	}
	for (enum cause cause = CAUSE_UNKNOWN + 1; cause < CAUSES; cause++)
		if (!can_tell(&symbols.names, cause))
			buffer_format(&missing, "%s%s", missing.size ? ", " : "",
				      cause_names[cause]);
	if (!missing.size)
		return NULL;
	return error_remedy(error_new("this kernel's functions have other names, so these waits "
				      "are `unknown`: %s",
				      buffer_string(&missing)),
			    "use a newer pgflt, which can also read what this one records");
}

void checks_of_causes(struct checks *checks)
{
	checks_add(checks, "causes", "why most slow faults were slow, and who held their locks",
		   try_names(), "the kernel has the functions that tell each kind of wait");
}
