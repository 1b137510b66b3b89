#include "base/units.h"

#include "base/reader.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "µs", NS_PER_US },
	{ "μs", NS_PER_US }, /* The micro sign, and the Greek letter. */
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_S },
	{ "m", 60 * NS_PER_S },
	{ "min", 60 * NS_PER_S },
	{ "h", 3600 * NS_PER_S },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "B", 1 },	     { "K", KIB },	  { "KB", KIB },     { "KiB", KIB },
	{ "M", MIB },	     { "MB", MIB },	  { "MiB", MIB },    { "G", KIB *MIB },
	{ "GB", KIB *MIB },  { "GiB", KIB *MIB }, { "T", MIB *MIB }, { "TB", MIB *MIB },
	{ "TiB", MIB *MIB }, { NULL, 0 },
};

static uint64_t unit_scale(const struct unit *units, const char *name)
{
	for (; units && units->name; units++)
		if (strcasecmp(units->name, name) == 0)
			return units->scale;
	return 0;
}

size_t grouped_digits_length(const char *text)
{
	static const char digits[] = "0123456789";
	size_t length = strspn(text, digits);

	/* 0,500 and 1,5 are fractions somewhere, and so no whole number. */
	if (length > 3 || *text == '0')
		return length;
	while (length && text[length] == ',' && strspn(text + length + 1, digits) == 3)
		length += 4;
	return length;
}

/* Without the commas that pgflt prints, nor the spaces that come with a paste. */
static char *plain_number(const char *text)
{
	static const char no_break_space[] = "\xc2\xa0";
	struct buffer plain = { 0 };

	text += strspn(text, " \t");
	for (const char *end = text + grouped_digits_length(text); text < end; text++)
		buffer_repeat(&plain, *text, *text != ',');
	for (; *text; text++) {
		bool is_space = text_starts(text, no_break_space);

		buffer_char(&plain, (char)(is_space ? ' ' : *text));
		text += is_space;
	}
	while (plain.size && strchr(" \t\r\n", plain.bytes[plain.size - 1]))
		plain.size--;
	return buffer_string(&plain);
}

bool is_unit(const char *word)
{
	return unit_scale(time_units, word) || unit_scale(size_units, word);
}

/* Without `units`, only a whole number passes. */
static bool parse_scaled(const char *typed, const struct unit *units, uint64_t bare_scale,
			 uint64_t *value)
{
	AUTO_FREE char *text = plain_number(typed);
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	struct reader reader = reader_over(text, strlen(text));
	double fraction = 0;

	reader_skip(&reader, hex ? 2 : 0);

	uint64_t whole = units && text[0] == '.' ? 0 : reader_digits(&reader, hex ? 16 : 10);

	if (units && !hex && reader_accept(&reader, '.')) {
		size_t before = reader.left;

		fraction = (double)reader_digits(&reader, 10);
		for (size_t digits = before - reader.left; digits; digits--)
			fraction /= 10;
	}
	while (reader_accept(&reader, ' '))
		continue;

	uint64_t scale = reader.left ? unit_scale(units, (const char *)reader.next) : bare_scale;

	return !reader.failed && scale && !__builtin_mul_overflow(whole, scale, value) &&
	       !__builtin_add_overflow(*value, (uint64_t)(fraction * (double)scale + 0.5), value);
}

struct error *parse_count(const char *text, uint64_t lowest, uint64_t highest, uint64_t *count)
{
	if (!parse_scaled(text, NULL, 1, count))
		return error_new("'%s' is not a whole number", text);
	if (*count < lowest || *count > highest)
		return error_new("%s is not between %" PRIu64 " and %" PRIu64, text, lowest,
				 highest);
	return NULL;
}

struct error *parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
	if (!parse_scaled(text, time_units, bare_unit_ns, ns) || *ns > INT64_MAX)
		return error_remedy(error_new("'%s' is not a time", text),
				    "write a number and ns, us, ms, s, m or h, such as 1.5ms");
	return NULL;
}

bool time_lacks_unit(const char *text)
{
	uint64_t ns;

	return !parse_scaled(text, time_units, 0, &ns) && parse_scaled(text, time_units, 1, &ns) &&
	       strpbrk(text, "123456789abcdefABCDEF");
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
	if (!parse_scaled(text, size_units, 1, bytes))
		return error_remedy(error_new("'%s' is not a size", text),
				    "write a number of bytes, or one with K, M or G, such as 2M");
	return NULL;
}

struct shown show_count(uint64_t count)
{
	struct shown shown = { "?" };
	char digits[24];
	size_t size = 0;

	if (count == UNMEASURED)
		return shown;
	for (int length = snprintf(digits, sizeof(digits), "%" PRIu64, count), i = 0; i < length;
	     i++) {
		if (i && (length - i) % 3 == 0)
			shown.text[size++] = ',';
		shown.text[size++] = digits[i];
	}
	return shown;
}

static struct shown show_scaled(uint64_t value, double step, const char *const *names, size_t count)
{
	struct shown shown = { "?" };
	double scaled = (double)value;
	size_t unit = 0;

	if (value == UNMEASURED)
		return shown;
	for (; unit + 1 < count && scaled >= step - 0.5; unit++)
		scaled /= step;

	int decimals = !unit || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;

	snprintf(shown.text, sizeof(shown.text), "%.*f %s", decimals, scaled, names[unit]);
	return shown;
}

struct shown show_time(uint64_t ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s" };

	return show_scaled(ns, 1000, names, COUNT_OF(names));
}

struct shown show_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };

	return show_scaled(bytes, 1024, names, COUNT_OF(names));
}
