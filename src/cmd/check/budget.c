#include "cmd/check/budget.h"

#include "base/text.h"

const char *const budget_item_names[BUDGET_ITEMS] = { "faults", "major", "stall" };

void budget_limit(struct budget *budget, enum budget_item item, uint64_t limit)
{
	if (!budget->is_limited[item] || limit < budget->limits[item])
		budget->limits[item] = limit;
	budget->is_limited[item] = true;
}

struct error *budget_parse_time(const char *text, uint64_t *ns)
{
	TRY(parse_time(text, NS_PER_S, ns));
	if (time_lacks_unit(text))
		return error_new("'%s' needs a unit, as in %sms", text, text);
	return NULL;
}

static struct error *parse_limit(struct budget *budget, char *text)
{
	const char *name = strsep(&text, "=");
	uint64_t limit;

	for (enum budget_item item = 0; item < BUDGET_ITEMS && text; item++) {
		if (!text_equal(name, budget_item_names[item]))
			continue;
		TRY(item == BUDGET_STALL ? budget_parse_time(text, &limit)
					 : parse_count(text, 0, INT64_MAX, &limit));
		budget_limit(budget, item, limit);
		return NULL;
	}
	return error_remedy(error_new("'%s' is not a limit", name),
			    "give any of faults=N, major=N and stall=TIME, joined by commas");
}

struct error *budget_parse(struct budget *budget, const char *list)
{
	AUTO_FREE char *copy = string_copy(list);

	for (char *rest = copy; rest;) {
		rest += strspn(rest, " ");
		char *limit = rest;

		/* The commas of 5,000 don't end the limit. */
		rest += strcspn(rest, "=,");
		rest += *rest == '=' ? 1 + grouped_digits_length(rest + 1) : 0;
		strsep(&rest, ",");
		TRY(parse_limit(budget, limit));
	}
	return NULL;
}

void usage_doubt(struct usage *usage, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	VECTOR_PUSH(&usage->doubts, string_vformat(format, arguments));
	va_end(arguments);
}

void usage_free(struct usage *usage)
{
	VECTOR_EACH(doubt, &usage->doubts)
		free(*doubt);
	VECTOR_FREE(&usage->doubts);
	VECTOR_FREE(&usage->offenders);
	VECTOR_FREE(&usage->calls);
	VECTOR_FREE(&usage->threads.suspects);
}

enum verdict budget_judge_item(const struct budget *budget, const struct usage *usage,
			       enum budget_item item)
{
	const struct interval *spent = &usage->bounds[item];

	if (!budget->is_limited[item])
		return VERDICT_WITHIN;
	if (spent->low > budget->limits[item])
		return VERDICT_OVER;
	return spent->high <= budget->limits[item] && spent->high != UNMEASURED ? VERDICT_WITHIN
										: VERDICT_UNSURE;
}

enum verdict budget_judge(const struct budget *budget, const struct usage *usage)
{
	bool is_sure = !usage->doubts.count;

	for (enum budget_item item = 0; item < BUDGET_ITEMS; item++) {
		enum verdict verdict = budget_judge_item(budget, usage, item);

		if (verdict == VERDICT_OVER && !usage->is_void)
			return VERDICT_OVER;
		is_sure &= verdict == VERDICT_WITHIN;
	}
	return is_sure ? VERDICT_WITHIN : VERDICT_UNSURE;
}
