#include "cli/flags.h"

#include "base/reader.h"
#include "base/string_pool.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "base/units.h"

#include <getopt.h>

enum { HELP_COLUMN = 28 };

/* Of a word that starts as a long option does, with its dash. */
#define SHORTEST_LIKENESS ((size_t)4)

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

/* The flags as getopt_long takes them. Where a name comes twice, it uses the first. */
struct getopt_tables {
	struct strings names; /* With their dashes. */
	struct buffer letters;
	VECTOR(struct option) words;
};

static void getopt_tables_free(struct getopt_tables *tables)
{
	strings_free(&tables->names);
	buffer_free(&tables->letters);
	VECTOR_FREE(&tables->words);
}

static void add_names(struct getopt_tables *tables, const struct flag *flag)
{
	for (struct reader names = reader_over(flag->names, strlen(flag->names)); names.left;) {
		struct reader part = reader_until(&names, ' ');
		const char *name = strings_get(
			&tables->names,
			strings_add_bytes(&tables->names, (const char *)part.next, part.left));

		if (name[1] == '-')
			VECTOR_PUSH(&tables->words,
				    (struct option){ name + 2, flag->is_value ? optional_argument
							       : flag->value  ? required_argument
									      : no_argument });
		else
			buffer_format(&tables->letters, "%c%s", name[1],
				      flag->value && !flag->is_value ? ":" : "");
	}
}

static const char *advice_on(const struct flag_parsing *how, const char *name)
{
	for (const struct flag_advice *advice = how->advice; advice && advice->names; advice++)
		if (index_in(advice->names, ' ', name, strlen(name)) >= 0)
			return advice->remedy;
	return NULL;
}

static struct error *unknown_flag(const struct getopt_tables *tables,
				  const struct flag_parsing *how, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	struct error *error = error_new("there is no option %s", name);

	if (advice_on(how, name))
		return error;
	for (string_id id = 1; id < tables->names.texts.count && name[1] == '-'; id++)
		suggestion_consider(&suggestion, strings_get(&tables->names, id));
	if (suggestion.best)
		error = error_remedy(error, "did you mean %s?", suggestion.best);
	return error_remedy(error, "--help lists the options");
}

const char *flags_long_name(const struct flag_group *groups, size_t count, const char *word)
{
	size_t length = strcspn(word, "=");

	for (const struct flag_group *group = groups; group < groups + count; group++)
		for (const struct flag *flag = group->flags; flag && flag->names; flag++)
			for (const char *name = flag->names; (name = strstr(name, "--"));
			     name += 2) {
				size_t whole = strcspn(name + 1, " ");

				if (length <= whole && length >= MIN(whole, SHORTEST_LIKENESS) &&
				    !strncmp(name + 1, word, length))
					return name;
			}
	return NULL;
}

/* getopt would take -order as -o rder, and -o --format as a file of that name. */
static struct error *check_for_slip(const struct getopt_tables *tables,
				    const struct flag_parsing *how, const char *word,
				    const char *name)
{
	const char *meant = word[1] != '-' && word[2] ? how->long_name(word) : NULL;

	if (meant)
		return error_remedy(error_new("there is no option %s", word), "did you mean %.*s?",
				    (int)strcspn(meant, " "), meant);
	if (text_equal(name, "-o") && word[2] && !strpbrk(word, "./")) {
		AUTO_FREE char *longer = string_format("-%s", word);
		struct suggestion suggestion = { .typed = longer };

		suggestion_consider(&suggestion, "--output");
		suggestion_consider(&suggestion, "--order");
		if (suggestion.best)
			return error_remedy(
				error_new("there is no option %s", word),
				"did you mean %s? For a file of that name, put a space after -o",
				suggestion.best);
	}
	if (optarg && optarg[0] == '-' && optarg[1] && !strchr(word, '=') &&
	    (text_equal(optarg, "--") || strings_find(&tables->names, optarg)))
		return error_new("%s needs a value before %s", name, optarg);
	return NULL;
}

static struct error *apply(const struct flag_group *group, int id, const char *value)
{
	if (id < STORE_TRUE)
		return id == IGNORED ? NULL : group->apply(group->settings, id, value);

	void *member = (char *)group->settings + id % STORE_TRUE;

	switch ((enum flag_store)(id - id % STORE_TRUE)) {
	case STORE_TRUE:
		*(bool *)member = true;
		break;
	case STORE_TEXT:
		*(const char **)member = value;
		break;
	case STORE_MS:
		return parse_time(value, NS_PER_MS, member);
	case STORE_SPAN:
		TRY(parse_time(value, NS_PER_S, member));
		return *(uint64_t *)member ? NULL : error_new("the time must be more than zero");
	}
	return NULL;
}

struct error *flags_apply(const struct flag_group *groups, size_t count, const char *name,
			  const char *value)
{
	struct match match = find(groups, count, name, strlen(name));

	return match.flag ? apply(match.group, match.flag->id, value)
			  : error_new("there is no option %s", name);
}

/* The words that getopt_long is working through. It skips the first. */
struct arguments {
	char **words;
	int count;
};

/* getopt can't be asked whether a word is a value, so it is told that the flag takes none. */
static const char *take_optional_value(struct match match, const char *rest_of_word,
				       struct arguments *arguments)
{
	const char *value = *rest_of_word ? rest_of_word : arguments->words[optind];

	if (!value || !match.flag->is_value(match.group->settings, value))
		return NULL;
	/* Either way the value is in the word at optind. Starting afresh there skips it. */
	*arguments = (struct arguments){ arguments->words + optind, arguments->count - optind };
	optind = 0;
	return value;
}

/* `letter` is what getopt_long made of `word`. */
static struct error *take_flag(struct match match, const char *name, int letter, const char *word,
			       struct arguments *arguments)
{
	if (letter == ':')
		return error_remedy(error_new("%s needs a value", name), "%s %s: %s", name,
				    match.flag->value, match.flag->help);
	if (letter == '?')
		return error_new("%s takes no value", name);

	const char *rest = name[1] == '-' ? "" : word + strcspn(word, name + 1) + 1;
	const char *value = match.flag->is_value && !optarg
				    ? take_optional_value(match, rest, arguments)
				    : optarg;

	return error_context(apply(match.group, match.flag->id, value), "%s", name);
}

struct error *flags_parse(const struct flag_group *groups, size_t count, char **words,
			  const struct flag_parsing *how)
{
	CLEANUP(getopt_tables_free) struct getopt_tables tables = { 0 };
	struct arguments arguments = { words - 1, 1 };
	char **operand = words;

	buffer_text(&tables.letters, how->interleaved ? "-:" : "+:");
	for (const struct flag_group *group = groups; group < groups + count; group++)
		for (const struct flag *flag = group->flags; flag && flag->names; flag++)
			add_names(&tables, flag);
	VECTOR_PUSH(&tables.words, (struct option){ 0 });
	while (arguments.words[arguments.count])
		arguments.count++;
	optind = 0;
	for (;;) {
		optarg = NULL;

		const char *word = arguments.words[MAX(optind, 1)];
		int letter = getopt_long(arguments.count, arguments.words,
					 buffer_string(&tables.letters), tables.words.items, NULL);
		bool failed = letter == '?' || letter == ':';

		if (letter == -1 || !word)
			break;
		if (letter == 1) {
			*operand++ = optarg;
			continue;
		}

		/* The name as typed. Abbreviations are refused: a new option may break one. */
		AUTO_FREE char *name =
			word[1] == '-' ? string_format("%.*s", (int)strcspn(word, "="), word)
				       : string_format("-%c", failed ? optopt : letter);
		struct match match = find(groups, count, name, strlen(name));
		struct error *error = check_for_slip(&tables, how, word, name);

		if (!error)
			error = match.flag ? take_flag(match, name, letter, word, &arguments)
					   : unknown_flag(&tables, how, name);
		if (error && advice_on(how, name))
			return error_remedy(error, "for perf's %s, %s", name, advice_on(how, name));
		TRY(error);
	}
	memmove(operand, arguments.words + optind,
		(size_t)(arguments.count - optind + 1) * sizeof(*operand));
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
