#include "query/time_ranges.h"

#include "base/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static void skip_spaces(struct reader *text)
{
	while (text->left && isspace(*text->next))
		reader_skip(text, 1);
}

static bool at_digit(const struct reader *text)
{
	return text->left && isdigit(*text->next);
}

/* A decimal number with up to nine places, in billionths. It is 0 where there is none. */
static uint64_t read_billionths(struct reader *text)
{
	uint64_t whole = at_digit(text) ? reader_digits(text, 10) : 0, part = 0;

	if (reader_accept(text, '.'))
		for (uint64_t place = NS_PER_S / 10; place && at_digit(text); place /= 10)
			part += place * (uint64_t)(reader_u8(text) - '0');
	if (at_digit(text) || whole >= INT64_MAX / NS_PER_S)
		reader_fail(text);
	return whole * NS_PER_S + part;
}

/* As a fraction of one. */
static double read_percent(struct reader *text)
{
	size_t left = text->left;
	double percent = (double)read_billionths(text) / (double)NS_PER_S;

	if (text->left == left || !reader_accept(text, '%'))
		reader_fail(text);
	return percent / 100;
}

static uint64_t time_at(struct time_range samples, double share)
{
	double offset_ns = share * (double)(samples.last_ns - samples.first_ns);

	return share >= 1 ? samples.last_ns : samples.first_ns + (uint64_t)(offset_ns + 0.5);
}

static struct error *read_share(struct reader *text, struct time_range samples,
				struct time_range *range)
{
	double from = read_percent(text), to;

	if (reader_accept(text, '-')) {
		to = read_percent(text);
	} else {
		double slice = reader_accept(text, '/') ? (double)reader_digits(text, 10) : 1;

		to = from * slice;
		from *= slice - 1;
	}
	reader_accept(text, ',');
	if (text->failed)
		return NULL;
	if (from < 0 || to > 1)
		return error_remedy(error_new("a range lies outside 0%% to 100%%"),
				    "slices count from 1, so the tenths are 10%%/1 to 10%%/10");
	if (to <= from)
		return error_new("a range must end after it starts");
	*range = (struct time_range){ time_at(samples, from), time_at(samples, to) };
	/* Its last moment belongs to the next slice, if there is one. */
	if (range->last_ns > range->first_ns && range->last_ns != samples.last_ns)
		range->last_ns--;
	return NULL;
}

static struct error *read_seconds(struct reader *text, uint64_t origin_ns, struct time_range *range)
{
	uint64_t first_ns = read_billionths(text);

	if (!reader_accept(text, ','))
		reader_fail(text);

	/* In "1, 2" the space parts the two ends, and in "1, 2,3" two ranges. */
	struct reader ahead = *text;

	skip_spaces(&ahead);
	read_billionths(&ahead);
	if (!reader_accept(&ahead, ','))
		skip_spaces(text);

	uint64_t last_ns = read_billionths(text);

	if (text->left && !isspace(*text->next))
		reader_fail(text);
	if (!text->failed && last_ns && last_ns < first_ns)
		return error_new("a range must end after it starts");
	*range = (struct time_range){ origin_ns + first_ns,
				      last_ns ? origin_ns + last_ns : UINT64_MAX };
	return NULL;
}

struct error *time_ranges_parse(const struct time_choice *choice, struct time_range samples,
				time_ranges *ranges)
{
	struct reader text = reader_over(choice->text, strlen(choice->text));
	uint64_t origin_ns = choice->from_first_sample ? samples.first_ns : 0;
	bool in_percent = strchr(choice->text, '%');

	skip_spaces(&text);
	do {
		struct time_range range = { 0 };

		TRY(in_percent ? read_share(&text, samples, &range)
			       : read_seconds(&text, origin_ns, &range));
		VECTOR_PUSH(ranges, range);
		skip_spaces(&text);
	} while (text.left);
	if (!text.failed)
		return NULL;
	return error_remedy(
		error_new("'%s' is not a range of time", choice->text),
		"write START,STOP in the seconds that script shows; either may be left "
		"out\n"
		"or write shares of the run, such as 10%%/2 or 0%%-10%%\n"
		"for time since the start, use -D and --for, or report's --from and --to");
}

struct shown show_clock(uint64_t time_ns)
{
	struct shown shown;

	snprintf(shown.text, sizeof(shown.text), "%" PRIu64 ".%09" PRIu64, time_ns / NS_PER_S,
		 time_ns % NS_PER_S);
	return shown;
}

void time_ranges_format(struct buffer *out, const time_ranges *ranges)
{
	VECTOR_EACH(range, ranges)
		buffer_format(out, "%s%s,%s", range == ranges->items ? "" : " ",
			      range->first_ns ? show_clock(range->first_ns).text : "",
			      range->last_ns == UINT64_MAX ? "" : show_clock(range->last_ns).text);
}
