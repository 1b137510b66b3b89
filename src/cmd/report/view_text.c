/* The words in the rows of the default report's tables. */
#include "base/text.h"
#include "cmd/report/overview.h"
#include "query/credit.h"

static const char *text_of(const struct overview *overview, const struct group_row *row,
			   size_t field)
{
	return trace_string(overview->trace, (string_id)row->values[field]);
}

char *overview_row_name(const struct overview *overview, enum overview_view view,
			const struct group_row *row)
{
	if (view == VIEW_KINDS)
		return string_copy(fault_kind_names[row->values[0]]);

	const char *first = text_of(overview, row, 0) ?: "(unknown)";

	if (view == VIEW_ALLOCATIONS && group_row_knows(row, 1))
		return string_format("%s at %s", first, text_of(overview, row, 1));
	if (view != VIEW_CODE || !row->known)
		return string_copy(first);
	if (!group_row_knows(row, 1))
		return string_format("%s (no symbol)", first);
	/* A file says whose code it is as well as an object does, and room is short. */
	if (group_row_knows(row, 2))
		return string_format("%s at %s", text_of(overview, row, 1),
				     text_of(overview, row, 2));
	return string_format("%s@%s", first, text_of(overview, row, 1));
}

static bool is_part_of(const struct group_row *part, const struct group_row *row, size_t shared)
{
	return memcmp(part->values, row->values, shared * sizeof(*row->values)) == 0;
}

char *overview_faulted_in(const struct overview *overview, const struct group_rows *parts,
			  const struct group_row *row)
{
	enum { OBJECT = CREDIT_FIELDS, FUNCTION };

	VECTOR_EACH(part, parts) {
		if (!is_part_of(part, row, CREDIT_FIELDS))
			continue;

		const char *object = text_of(overview, part, OBJECT) ?: "(unknown)";
		const char *function = text_of(overview, part, FUNCTION);
		uint64_t faults = part->figures[FIGURE_FAULTS], all = row->figures[FIGURE_FAULTS];
		double percent = 100.0 * (double)faults / (double)MAX(all, 1);
		bool is_kernel = function && text_equal(object, "kernel");
		struct buffer text = { 0 };

		if (percent >= 99.5 && part->values[OBJECT] == row->values[0] &&
		    part->values[FUNCTION] == row->values[1])
			break;
		buffer_format(&text, "%s%s", is_kernel ? "kernel@" : "", function ?: object);
		if (percent < 99.5)
			buffer_format(&text, " (%.0f%%)", percent);
		return buffer_string(&text);
	}
	return NULL;
}

char *overview_sizes(const struct group_rows *parts, const struct group_row *row)
{
	enum { SIZE = 2 };
	uint64_t least = UINT64_MAX, most = 0;

	VECTOR_EACH(part, parts) {
		if (is_part_of(part, row, SIZE) && group_row_knows(part, SIZE)) {
			least = MIN(least, part->values[SIZE]);
			most = MAX(most, part->values[SIZE]);
		}
	}
	if (!most)
		return string_copy("?");
	return string_format("%s%s", least < most ? "<=" : "", show_size(most).text);
}
