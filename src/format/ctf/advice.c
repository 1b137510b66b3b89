#if HAVE_CTF

#include "format/ctf/advice.h"

#include "base/reader.h"
#include "base/text.h"

/*
 * lttng-modules builds its fault events only if it finds arch/x86/include/asm/trace/exceptions.h.
 * Linux 6.16 moved that header, and lttng-modules 2.16 still looks for it there.
 */
enum { VERSION_SCALE = 1000, HEADER_MOVED = 6016, LAST_TRACER_WITHOUT = 2016 };

static const char instead[] = "record them beside the LTTng session with: pgflt record -a\n"
			      "then add them to its folder with:          pgflt export "
			      "--format ctf -o SESSION/faults";

/* 0 if it is no version. */
static uint64_t version_of(uint64_t major, uint64_t minor)
{
	return major < VERSION_SCALE && minor < VERSION_SCALE ? major * VERSION_SCALE + minor : 0;
}

static uint64_t kernel_version(const struct ctf_description *description)
{
	const char *release = ctf_setting_text(description, "kernel_release") ?: "";
	struct reader text = reader_over(release, strlen(release));
	uint64_t major = reader_digits(&text, 10);
	uint64_t minor = reader_accept(&text, '.') ? reader_digits(&text, 10) : UINT64_MAX;

	return text.failed ? 0 : version_of(major, minor);
}

/* That of lttng-modules, or 0 for any other tracer. */
static uint64_t tracer_version(const struct ctf_description *description)
{
	const struct ctf_setting *major = ctf_setting(description, "tracer_major");
	const struct ctf_setting *minor = ctf_setting(description, "tracer_minor");
	const char *name = ctf_setting_text(description, "tracer_name") ?: "";

	return major && minor && text_equal(name, "lttng-modules")
		       ? version_of((uint64_t)major->number, (uint64_t)minor->number)
		       : 0;
}

static const char *family_of(const char *architecture)
{
	if (text_starts(architecture, "arm") || text_equal(architecture, "aarch64"))
		return "ARM";
	return text_starts(architecture, "riscv") ? "RISC-V" : NULL;
}

struct error *ctf_explain_no_faults(const struct ctf_description *description,
				    const char *architecture, const char *path)
{
	uint64_t kernel = kernel_version(description);
	uint64_t tracer = tracer_version(description);
	AUTO_BUFFER remedy = { 0 };

	if (architecture && family_of(architecture))
		return error_remedy(error_new("%s has no page faults: it is from %s, and the "
					      "tracepoints that LTTng needs exist only on x86",
					      path, family_of(architecture)),
				    "%s", instead);
	if (kernel >= HEADER_MOVED && tracer && tracer <= LAST_TRACER_WITHOUT)
		return error_remedy(
			error_new(
				"%s has no page faults: it is from Linux %u.%u, and lttng-modules "
				"%u.%u builds no fault events on 6.16 and later",
				path, (unsigned)(kernel / VERSION_SCALE),
				(unsigned)(kernel % VERSION_SCALE),
				(unsigned)(tracer / VERSION_SCALE),
				(unsigned)(tracer % VERSION_SCALE)),
			"%s", instead);
	if (!architecture)
		buffer_text(&remedy, "\nARM has no such tracepoints");
	if (!kernel || kernel >= HEADER_MOVED)
		buffer_format(&remedy,
			      "%slttng-modules up to 2.16 lacks them on Linux 6.16 and later",
			      architecture ? "\n" : ", and ");
	if (remedy.size)
		buffer_format(&remedy, ", so there:\n%s", instead);
	return error_remedy(error_new("%s has no page-fault events", path),
			    "add them with: lttng enable-event --kernel "
			    "x86_exceptions_page_fault_user,x86_exceptions_page_fault_kernel%s",
			    buffer_string(&remedy));
}

#endif
