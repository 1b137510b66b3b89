#include "cli/flags.h"

#include "base/reader.h"
#include "base/string_pool.h"
#include "base/text.h"

enum { HELP_COLUMN = 28 };

struct match {
	const struct flag_group *group;
	const struct flag *flag;
};

/* The index of `word` among the parts of `list`, or -1. */
static int index_in(const char *list, char separator, const char *word, size_t length)
{
	struct reader parts = reader_over(list, strlen(list));

	for (int index = 0; parts.left; index++) {
		struct reader part = reader_until(&parts, separator);

		if (part.next && part.left == length && memcmp(part.next, word, length) == 0)
			return index;
	}
	return -1;
}

static struct match find(const struct flag_group *groups, size_t count, const char *name,
			 size_t length)
{
	for (const struct flag_group *group = groups; group < groups + count; group++)
		for (const struct flag *flag = group->flags; flag && flag->names; flag++)
			if (index_in(flag->names, ' ', name, length) >= 0)
				return (struct match){ group, flag };
	return (struct match){ 0 };
}

static struct error *unknown_flag(const struct flag_group *groups, size_t count, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	struct error *error = error_new("there is no option %s", name);
	struct strings known = { 0 };

	for (const struct flag_group *group = groups; group < groups + count && name[1] == '-';
	     group++) {
		for (const struct flag *flag = group->flags; flag && flag->names; flag++) {
			for (struct reader names = reader_over(flag->names, strlen(flag->names));
			     names.left;) {
				struct reader part = reader_until(&names, ' ');

				suggestion_consider(
					&suggestion,
					strings_get(&known, strings_add_bytes(
								    &known, (const char *)part.next,
								    part.left)));
			}
		}
	}
	if (suggestion.best)
		error = error_remedy(error, "did you mean %s?", suggestion.best);
	strings_free(&known);
	return error_remedy(error, "--help lists the options");
}

/* `joined` is a value in the flag's own word. Otherwise a value comes from `*next`, which moves on.
 */
static struct error *apply(struct match match, const char *name, const char *joined, char ***next)
{
	const char *value = joined;

	if (!match.flag->value && joined)
		return error_new("%s takes no value", name);
	if (match.flag->value && !joined) {
		if (!**next)
			return error_remedy(error_new("%s needs a value", name), "%s %s: %s", name,
					    match.flag->value, match.flag->help);
		value = *(*next)++;
	}
	return error_context(match.group->apply(match.group->settings, match.flag->id, value), "%s",
			     name);
}

static struct error *parse_long(const struct flag_group *groups, size_t count, const char *word,
				char ***next)
{
	size_t length = strcspn(word, "=");
	AUTO_FREE char *name = string_format("%.*s", (int)length, word);
	struct match match = find(groups, count, name, length);

	if (!match.flag)
		return unknown_flag(groups, count, name);
	return apply(match, name, word[length] ? word + length + 1 : NULL, next);
}

static struct error *parse_short(const struct flag_group *groups, size_t count, const char *word,
				 char ***next)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const char name[] = { '-', *letter, '\0' };
		struct match match = find(groups, count, name, 2);

		if (!match.flag)
			return unknown_flag(groups, count, name);
		if (match.flag->value)
			return apply(match, name, letter[1] ? letter + 1 : NULL, next);
		TRY(apply(match, name, NULL, next));
	}
	return NULL;
}

struct error *flags_parse(const struct flag_group *groups, size_t count, char **words,
			  bool interleaved)
{
	char **operand = words;
	bool flags_ended = false;

	for (char **next = words; *next;) {
		char *word = *next++;

		if (flags_ended || word[0] != '-' || !word[1]) {
			*operand++ = word;
			flags_ended |= !interleaved;
		} else if (text_equal(word, "--")) {
			flags_ended = true;
		} else {
			TRY((word[1] == '-' ? parse_long : parse_short)(groups, count, word,
									&next));
		}
	}
	*operand = NULL;
	return NULL;
}

static void add_flag_help(struct buffer *out, const struct flag_group *groups, size_t count,
			  const struct flag *flag)
{
	size_t start = out->size;

	for (struct reader names = reader_over(flag->names, strlen(flag->names)); names.left;) {
		struct reader name = reader_until(&names, ' ');

		if (find(groups, count, (const char *)name.next, name.left).flag != flag)
			continue;
		buffer_text(out, out->size == start ? "  " : ", ");
		buffer_add(out, name.next, name.left);
	}
	if (out->size == start)
		return;
	if (flag->value)
		buffer_format(out, " %s", flag->value);
	if (out->size - start + 2 > HELP_COLUMN) {
		buffer_char(out, '\n');
		start = out->size;
	}
	buffer_repeat(out, ' ', HELP_COLUMN - (out->size - start));
	buffer_format(out, "%s\n", flag->help);
}

void flags_help(struct buffer *out, const struct flag_group *groups, size_t count)
{
	for (const struct flag_group *group = groups; group < groups + count; group++) {
		if (!group->flags)
			continue;
		buffer_format(out, "\n%s:\n", group->title);
		for (const struct flag *flag = group->flags; flag->names; flag++)
			add_flag_help(out, groups, count, flag);
	}
}

struct error *flags_choose(const char *word, const char *choices, int *index)
{
	*index = index_in(choices, '|', word, strlen(word));
	return *index < 0 ? error_new("'%s' is not one of %s", word, choices) : NULL;
}
