#include "render/finding_text.h"

#include "base/text.h"
#include "render/values.h"

static const char margin[] = "   ";
static const char fix_margin[] = "     ";

/* Breaks a long command with backslashes, so that it both fits and can still be pasted. */
static void print_command(struct buffer *out, const char *command, size_t width)
{
	enum { BREAK = 2, NARROWEST = 20 };
	size_t used = strlen(fix_margin);
	bool quoted = false;

	width = MAX(width, NARROWEST) - BREAK;
	buffer_text(out, fix_margin);
	for (const char *next = command; *next;) {
		size_t length = *next == '\\' && !quoted && next[1] ? 2 : utf8_length(next) ?: 1;
		size_t word = strcspn(next + 1, " ");

		if (*next == ' ' && !quoted && used + 1 + word > width) {
			used = word + strlen(fix_margin) <= width ? strlen(fix_margin) : 0;
			buffer_format(out, " \\\n%s", used ? fix_margin : "");
			next++;
			continue;
		}
		if (used + MIN(length, 2) > width) {
			buffer_text(out, quoted ? "'\\\n'" : "\\\n");
			used = quoted;
		}
		quoted ^= *next == '\'';
		buffer_add(out, next, length);
		used += MIN(length, 2);
		next += length;
	}
	buffer_char(out, '\n');
}

static void print_fix(struct buffer *out, const struct finding *finding,
		      const struct text_style *style)
{
	AUTO_FREE char *copy = string_copy(finding->fix);

	for (char *rest = copy; rest;) {
		AUTO_BUFFER line = { 0 };

		text_printable(&line, strsep(&rest, "\n"));
		if (finding->fix_is_command)
			print_command(out, buffer_string(&line), style->width ?: SIZE_MAX);
		else
			text_wrapped(out, fix_margin, buffer_string(&line), style->width);
	}
}

static void print_finding(struct buffer *out, const struct finding *finding, size_t rank,
			  unsigned prose_width, const struct text_style *style)
{
	AUTO_FREE char *lead = string_format("%zu. ", rank);
	AUTO_BUFFER title = { 0 };
	AUTO_BUFFER wrapped = { 0 };

	buffer_format(&title, "%s: %s (%s faults", finding->id, finding->title,
		      show_count(finding->faults).text);
	if (finding->stall_ns != UNMEASURED)
		buffer_format(&title, ", %s", show_time(finding->stall_ns).text);
	buffer_char(&title, ')');
	text_wrapped(&wrapped, lead, buffer_string(&title), prose_width);
	wrapped.size--;
	text_bold(out, buffer_string(&wrapped), style);
	buffer_char(out, '\n');
	text_wrapped(out, margin, finding->evidence, prose_width);
	text_wrapped(out, margin, finding->advice, prose_width);
	print_fix(out, finding, style);
}

void findings_print(struct buffer *out, const struct finding_list *findings, unsigned prose_width,
		    const struct text_style *style)
{
	text_bold(out, "Findings", style);
	buffer_char(out, '\n');
	if (!findings->count)
		text_wrapped(out, "", "No findings: nothing here looks worth acting on.",
			     prose_width);
	for (size_t i = 0; i < findings->count; i++) {
		buffer_repeat(out, '\n', i > 0);
		print_finding(out, &findings->items[i], i + 1, prose_width, style);
	}
	if (findings->unchecked)
		text_wrapped(out, "", findings->unchecked, prose_width);
}

void findings_json(struct buffer *out, const struct finding_list *findings)
{
	json_array(out, "findings");
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		if (i)
			json_break_line(out);
		json_object(out, NULL);
		json_text(out, "id", finding->id);
		json_text(out, "title", finding->title);
		json_number(out, "faults", finding->faults);
		json_number(out, "stall_ns", finding->stall_ns);
		json_text(out, "evidence", finding->evidence);
		json_text(out, "advice", finding->advice);
		json_text(out, "fix", finding->fix);
		if (finding->env[0].name) {
			json_object(out, "env");
			for (size_t j = 0; j < MAX_FINDING_VARIABLES && finding->env[j].name; j++)
				json_text(out, finding->env[j].name, finding->env[j].value);
			json_end_object(out);
		}
		json_end_object(out);
	}
	json_end_array(out);
}
