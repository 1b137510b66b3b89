#include "query/filter.h"

#include "base/text.h"

struct parser {
	const char *text;
	const char *next;
	const char *token; /* Where the thing being read began, for errors. */
	struct filter *filter;
	unsigned depth;
};

static const struct comparison {
	const char *symbol;
	enum filter_operator op;
	bool negated;
} comparisons[] = {
	{ "==", FILTER_EQUAL, false },	 { "!=", FILTER_EQUAL, true },
	{ "<=", FILTER_AT_MOST, false }, { ">=", FILTER_AT_LEAST, false },
	{ "<", FILTER_LESS, false },	 { ">", FILTER_GREATER, false },
	{ "!~", FILTER_GLOB, true },	 { "~", FILTER_GLOB, false },
};

static void begin_token(struct parser *parser)
{
	parser->next += strspn(parser->next, " \t\r\n");
	parser->token = parser->next;
}

static bool accept(struct parser *parser, const char *symbol)
{
	begin_token(parser);
	if (!text_starts(parser->next, symbol))
		return false;
	parser->next += strlen(symbol);
	return true;
}

static size_t last_node(const struct parser *parser)
{
	return parser->filter->nodes.count - 1;
}

static void negate(struct parser *parser)
{
	VECTOR_PUSH(&parser->filter->nodes,
		    (struct filter_node){ .op = FILTER_NOT, .left = last_node(parser) });
}

static bool read_word(struct parser *parser, struct buffer *word)
{
	begin_token(parser);
	parser->next += strcspn(parser->next, " \t\r\n()&|=!<>~\"'");
	buffer_add(word, parser->token, (size_t)(parser->next - parser->token));
	return word->size;
}

static struct error *read_value(struct parser *parser, struct buffer *value, bool *quoted)
{
	*quoted = accept(parser, "\"") || accept(parser, "'");
	if (!*quoted)
		return read_word(parser, value) ? NULL : error_new("expected a value");
	for (char quote = *parser->token; *parser->next != quote; parser->next++) {
		if (!*parser->next)
			return error_new("this quote is never closed");
		if (parser->next[0] == '\\' && parser->next[1] == quote)
			parser->next++;
		buffer_char(value, *parser->next);
	}
	parser->next++;
	return NULL;
}

/* pgflt prints a space before a unit, as in 10 us. */
static void read_unit(struct parser *parser, struct buffer *value)
{
	struct parser ahead = *parser;
	AUTO_BUFFER word = { 0 };

	if (!read_word(&ahead, &word) || !is_unit(buffer_string(&word)))
		return;
	buffer_format(value, " %s", buffer_string(&word));
	parser->next = ahead.next;
}

/* Options take a bare time as milliseconds or seconds, so here only the field's name may say. */
static struct error *check_has_unit(const struct filter_node *node, const char *name,
				    const char *value)
{
	if (node->field->type != VALUE_TIME || text_ends(name, "_ns") || !time_lacks_unit(value))
		return NULL;
	return error_remedy(error_new("%s needs a unit", value),
			    "write %sns, %sus, %sms or %ss, or compare %s", value, value, value,
			    value, node->field->name);
}

static struct error *word_index(const struct field *field, const char *word, uint64_t *index)
{
	AUTO_BUFFER all = { 0 };

	for (*index = 0; *index < field->word_count; ++*index) {
		if (!field->words[*index])
			continue;
		if (text_equal(field->words[*index], word))
			return NULL;
		buffer_format(&all, " %s", field->words[*index]);
	}
	return error_remedy(error_new("%s is never '%s'", field->name, word), "it is one of:%s",
			    buffer_string(&all));
}

static struct error *set_operand(struct filter_node *node, const char *value)
{
	enum field_type type = node->field->type;

	if (node->op == FILTER_GLOB || type == VALUE_TEXT || type == VALUE_STACK) {
		node->text = string_copy(value);
		return NULL;
	}
	switch (type) {
	case VALUE_TIME:
		return parse_time(value, 1, &node->number);
	case VALUE_SIZE:
	case VALUE_ADDRESS:
		return parse_size(value, &node->number);
	case VALUE_WORD:
		return word_index(node->field, value, &node->number);
	case VALUE_BOOL:
		node->number = text_equal(value, "true") || text_equal(value, "1");
		return node->number || text_equal(value, "false") || text_equal(value, "0")
			       ? NULL
			       : error_new("expected true or false");
	default:
		return parse_count(value, 0, UINT64_MAX, &node->number);
	}
}

static struct error *check_operator(const struct field *field, const struct comparison *comparison)
{
	bool is_text = field->type == VALUE_TEXT || field->type == VALUE_WORD ||
		       field->type == VALUE_STACK;

	if (comparison->op == FILTER_EQUAL || (comparison->op == FILTER_GLOB) == is_text)
		return NULL;
	return error_new("%s is %s, so %s doesn't apply", field->name,
			 is_text ? "text" : "a number", comparison->symbol);
}

static struct error *parse_comparison(struct parser *parser)
{
	const struct comparison *comparison = comparisons;
	struct filter_node node = { .op = FILTER_EQUAL, .number = 1 };
	AUTO_BUFFER name = { 0 };
	AUTO_BUFFER value = { 0 };
	bool quoted;

	if (!read_word(parser, &name))
		return error_new("expected the name of a field");
	TRY(field_find(buffer_string(&name), &node.field));
	while (comparison < comparisons + COUNT_OF(comparisons) &&
	       !accept(parser, comparison->symbol))
		comparison++;
	if (comparison == comparisons + COUNT_OF(comparisons)) {
		if (node.field->type != VALUE_BOOL)
			return error_new("expected one of == != < <= > >= ~");
		VECTOR_PUSH(&parser->filter->nodes, node);
		return NULL;
	}
	TRY(check_operator(node.field, comparison));
	TRY(read_value(parser, &value, &quoted));
	if (!quoted && (node.field->type == VALUE_TIME || node.field->type == VALUE_SIZE ||
			node.field->type == VALUE_ADDRESS))
		read_unit(parser, &value);
	TRY(check_has_unit(&node, buffer_string(&name), buffer_string(&value)));
	node.op = comparison->op;
	if (!quoted && node.op == FILTER_EQUAL && text_equal(buffer_string(&value), "null"))
		node.op = FILTER_IS_NULL;
	else
		TRY(set_operand(&node, buffer_string(&value)));
	VECTOR_PUSH(&parser->filter->nodes, node);
	if (comparison->negated)
		negate(parser);
	return NULL;
}

static struct error *parse_chain(struct parser *parser, enum filter_operator joiner);

static struct error *parse_term(struct parser *parser)
{
	if (++parser->depth > MAX_FILTER_DEPTH)
		return error_new("it nests deeper than the limit of %d", MAX_FILTER_DEPTH);
	if (parser->filter->nodes.count > MAX_FILTER_TERMS)
		return error_new("it has more terms than the limit of %d", MAX_FILTER_TERMS);
	if (accept(parser, "!")) {
		TRY(parse_term(parser));
		negate(parser);
	} else if (accept(parser, "(")) {
		TRY(parse_chain(parser, FILTER_OR));
		if (!accept(parser, ")"))
			return error_new("expected ), && or ||");
	} else {
		TRY(parse_comparison(parser));
	}
	parser->depth--;
	return NULL;
}

static struct error *parse_operand(struct parser *parser, enum filter_operator joiner)
{
	return joiner == FILTER_OR ? parse_chain(parser, FILTER_AND) : parse_term(parser);
}

static struct error *parse_chain(struct parser *parser, enum filter_operator joiner)
{
	TRY(parse_operand(parser, joiner));
	while (accept(parser, joiner == FILTER_OR ? "||" : "&&")) {
		size_t left = last_node(parser);

		TRY(parse_operand(parser, joiner));
		VECTOR_PUSH(&parser->filter->nodes,
			    (struct filter_node){
				    .op = joiner, .left = left, .right = last_node(parser) });
	}
	return NULL;
}

static struct error *point_at_token(const struct parser *parser, struct error *error)
{
	AUTO_FREE char *advice = error->remedy;
	AUTO_FREE char *flat = string_copy(parser->text);
	int column = 1;

	for (const char *c = parser->text; c < parser->token; c++)
		column += (*c & 0xc0) != 0x80;
	for (char *space = flat; (space = strpbrk(space, "\t\r\n"));)
		*space = ' ';
	error->remedy =
		string_format("%s\n%*s%s%s", flat, column, "^", advice ? "\n" : "", advice ?: "");
	return error_context(error, "bad filter at column %d", column);
}

struct error *filter_parse(const char *text, struct filter **filter)
{
	struct parser parser = { text, text, text, NEW(struct filter), 0 };
	struct error *error = parse_chain(&parser, FILTER_OR);

	if (!error && *parser.next)
		error = error_new("expected && or ||");
	if (error) {
		filter_destroy(parser.filter);
		return point_at_token(&parser, error);
	}
	*filter = parser.filter;
	return NULL;
}
