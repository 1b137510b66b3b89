#include "symbol/code_roles.h"

#include "base/text.h"
#include "symbol/names.h"

static bool is_named(const struct trace *trace, object_id object, const char *patterns)
{
	return text_matches_any(
		patterns, trace_string(trace, catalog_object(&trace->catalog, object)->name) ?: "");
}

bool object_is_loader(const struct trace *trace, object_id object)
{
	return is_named(trace, object, "ld-*.so*,ld.so*,ld64.so*");
}

bool object_is_runtime(const struct trace *trace, object_id object)
{
	return catalog_object(&trace->catalog, object)->type == OBJECT_VDSO ||
	       object_is_loader(trace, object) ||
	       is_named(trace, object,
			"libc.so*,libc-2.*,libm.so*,libm-2.*,libpthread[.-]*,libdl[.-]*,librt[.-]*,"
			"libgcc_s.so*,libstdc++.so*,libc++.so*,libc++abi.so*");
}

bool site_is_glue(struct trace *trace, site_id site)
{
	struct code_name name = names_code(trace->names, site);
	const char *function = trace_string(trace, name.function);

	if (function)
		return text_matches_any(
			"_start,_init,_fini,frame_dummy,__do_global_dtors_aux,"
			"register_tm_clones,deregister_tm_clones,__libc_csu_*,*@plt",
			function);

	const struct layout *layout =
		names_layout(trace->names, catalog_site(&trace->catalog, site)->object);
	const struct section *section = layout ? layout_section(layout, name.address) : NULL;

	return section && text_matches_any(".plt*,.iplt,.init,.fini",
					   trace_string(trace, section->name) ?: "");
}
