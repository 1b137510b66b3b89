#if HAVE_CTF

#include "format/ctf/library.h"

#include "format/ctf/declarations.h"

struct babeltrace bt;

struct error *ctf_library_load(const bt_plugin **plugin, const bt_component_class_source **reader)
{
	TRY(library_load("libbabeltrace2.so.0", "libbabeltrace2-0",
			 BABELTRACE_FUNCTIONS(LIBRARY_NAME), &bt));
	/* Never from the environment or a home folder, since pgflt may be root. */
	if (bt.bt_plugin_find("ctf", BT_FALSE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, plugin) ==
	    BT_PLUGIN_FIND_STATUS_OK)
		*reader = bt.bt_plugin_borrow_source_component_class_by_name_const(*plugin, "fs");
	bt.bt_current_thread_clear_error();
	return *reader ? NULL
		       : error_remedy(error_new("libbabeltrace2 has no plugin for CTF"),
				      "install libbabeltrace2-0");
}

struct error *ctf_library_choose_protocol(const char *metadata, const char *path, uint64_t *version)
{
	*version = ctf_is_version_2(metadata) ? 1 : 0;
	if (*version <= bt.bt_get_maximal_mip_version())
		return NULL;
	return error_remedy(
		error_new("%s is a CTF 2 trace, which libbabeltrace2 %u.%u can't read", path,
			  bt.bt_version_get_major(), bt.bt_version_get_minor()),
		"install libbabeltrace2 2.1 or later, as Debian 13 has: pgflt needs no new build\n"
		"or have LTTng write the older format: lttng create --trace-format=ctf-1.8");
}

struct error *ctf_library_error(const char *path)
{
	const bt_error *failure = bt.bt_current_thread_take_error();
	bool has_cause = failure && bt.bt_error_get_cause_count(failure);
	struct error *error =
		error_new("cannot read the CTF trace in %s: %s", path,
			  has_cause ? bt.bt_error_cause_get_message(
					      bt.bt_error_borrow_cause_by_index(failure, 0))
				    : "libbabeltrace2 refuses it");

	if (failure)
		bt.bt_error_release(failure);
	return error_remedy(error, "for the details, run babeltrace2 on it");
}

#endif
