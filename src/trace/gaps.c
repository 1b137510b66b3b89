#include "trace/gaps.h"

#include "base/buffer.h"

const struct gap_id gap_ids[] = {
	{ "lost", GAP_LOST },
	{ "lost-mappings", GAP_LOST_MAPPINGS },
	{ "sampled", GAP_SAMPLED },
	{ "thinned-stacks", GAP_THINNED_STACKS },
	{ "filtered", GAPS_OF_CHOICE },
	{ "cut", GAP_STOPPED | GAP_DAMAGED },
	{ "user-only", GAP_USER_ONLY },
	{ "privileged-exec", GAP_PRIVILEGED_EXEC },
	{ "children-left-out", GAP_CHILDREN },
	{ "unobserved", GAP_UNOBSERVED },
	{ "window", GAP_WINDOW },
	{ 0 },
};

char *gaps_listed(const struct gaps *gaps)
{
	struct buffer text = { 0 };

	for (const struct gap_id *id = gap_ids; id->name; id++)
		if (gaps_of_output(gaps) & id->gaps)
			buffer_format(&text, "%s%s", text.size ? "," : "", id->name);
	return text.size ? buffer_string(&text) : NULL;
}

void gaps_warn(struct gaps *gaps, enum gap gap, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);

	va_end(arguments);
	gaps_add(gaps, gap);
	if (remark(gaps->remarks, REMARK_WARNING, "%s", text))
		VECTOR_PUSH(&gaps->warnings,
			    (struct gap_warning){ gap, strings_find(&gaps->remarks->said, text) });
}

uint32_t gaps_of_remark(const struct gaps *gaps, string_id text)
{
	VECTOR_EACH(warning, &gaps->warnings)
		if (warning->text == text)
			return warning->gap;
	return 0;
}
