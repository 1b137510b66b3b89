#include "base/units.h"

#include "base/reader.h"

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
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_S },
	{ "m", 60 * NS_PER_S },
	{ "min", 60 * NS_PER_S },
	{ "h", 3600 * NS_PER_S },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "B", 1 },	    { "K", KIB },	 { "KB", KIB },	 { "KiB", KIB },
	{ "M", MIB },	    { "MB", MIB },	 { "MiB", MIB }, { "G", KIB *MIB },
	{ "GB", KIB *MIB }, { "GiB", KIB *MIB }, { NULL, 0 },
};

static uint64_t unit_scale(const struct unit *units, const char *name)
{
	for (; units && units->name; units++)
		if (strcasecmp(units->name, name) == 0)
			return units->scale;
	return 0;
}

/* Without `units`, only a whole number passes. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t bare_scale,
			 uint64_t *value)
{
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
	reader_accept(&reader, ' ');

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
