#include "linux/users.h"

#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>

static bool read_id(const char *text, uint64_t *id)
{
	struct error *error = parse_count(text ?: "", 0, UINT32_MAX - 1, id);
	bool is_id = !error;

	error_free(error);
	return is_id;
}

static void find_listed(const char *name, struct user *user)
{
	FILE *users = fopen("/etc/passwd", "re");
	uint64_t uid;
	bool is_number = read_id(name, &uid);

	for (const struct passwd *entry; users && !user->name && (entry = fgetpwent(users));)
		if (is_number ? entry->pw_uid == uid : text_equal(entry->pw_name, name))
			*user = (struct user){ string_copy(entry->pw_name),
					       string_copy(entry->pw_dir),
					       { entry->pw_uid, entry->pw_gid } };
	if (users)
		fclose(users);
}

/* Users of LDAP and the like aren't in the file, but sudo says who called it. */
static void find_sudoer(const char *name, struct user *user)
{
	const char *sudoer = getenv("SUDO_USER"), *number = getenv("SUDO_UID");
	const char *home = getenv("SUDO_HOME");
	uint64_t uid, gid;

	if (sudoer && number && read_id(number, &uid) && read_id(getenv("SUDO_GID"), &gid) &&
	    (text_equal(name, sudoer) || text_equal(name, number)))
		*user = (struct user){ string_copy(sudoer),
				       home ? string_copy(home) : NULL,
				       { (uid_t)uid, (gid_t)gid } };
}

static void add_groups(struct user *user)
{
	FILE *groups = fopen("/etc/group", "re");

	VECTOR_PUSH(&user->groups, user->ids.gid);
	for (const struct group *entry; groups && (entry = fgetgrent(groups));)
		for (char **member = entry->gr_mem; *member; member++)
			if (text_equal(*member, user->name) && entry->gr_gid != user->ids.gid)
				VECTOR_PUSH(&user->groups, entry->gr_gid);
	if (groups)
		fclose(groups);
}

struct error *user_find(const char *name, struct user *user)
{
	user_free(user);
	find_listed(name, user);
	if (!user->name)
		find_sudoer(name, user);
	if (!user->name)
		return error_new("there is no user %s in /etc/passwd", name);
	add_groups(user);
	return NULL;
}

struct error *user_find_id(const char *name, uint64_t *uid)
{
	CLEANUP(user_free) struct user user = { 0 };

	if (read_id(name, uid))
		return NULL;

	struct error *error = user_find(name, &user);

	*uid = user.ids.uid;
	return error ? error_remedy(error, "give the number that this prints: id -u %s", name)
		     : NULL;
}

void user_free(struct user *user)
{
	free(user->name);
	free(user->home);
	VECTOR_FREE(&user->groups);
	*user = (struct user){ 0 };
}

int user_become(const struct user *user)
{
	const struct owner *ids = &user->ids;

	if (getuid() == ids->uid && geteuid() == ids->uid)
		return 0;
	if (setgroups(user->groups.count, user->groups.items) != 0 ||
	    setresgid(ids->gid, ids->gid, ids->gid) != 0 ||
	    setresuid(ids->uid, ids->uid, ids->uid) != 0)
		return errno;
	/* sudo made these root's. */
	setenv("USER", user->name, 1);
	setenv("LOGNAME", user->name, 1);
	if (user->home)
		setenv("HOME", user->home, 1);
	else
		unsetenv("HOME");
	return 0;
}

char *user_run_as_option(void)
{
	CLEANUP(user_free) struct user user = { 0 };
	AUTO_FREE char *number = string_format("%u", getuid());
	struct buffer option = { 0 };

	find_listed(number, &user);
	buffer_text(&option, "--run-as ");
	text_shell(&option, user.name ?: number);
	return buffer_string(&option);
}
