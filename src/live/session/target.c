#include "live/session/target.h"

#include "linux/permission.h"
#include "linux/procfs.h"

static bool has_other_users(const struct target *target)
{
	uint64_t owner;

	if (target->kind == TARGET_USER) {
		owner = getuid();
		error_free(user_find_id(target->user, &owner));
		return owner != getuid();
	}
	VECTOR_EACH(id, &target->ids)
		if (proc_status_number(*id, "Uid", &owner) && owner != getuid())
			return true;
	return false;
}

uint32_t target_privileges(const struct target *target)
{
	if (target->kind == TARGET_MACHINE || target->kind == TARGET_CGROUP)
		return PRIVILEGE_WHOLE_CPUS;
	return has_other_users(target) ? PRIVILEGE_OTHER_USERS : 0;
}
