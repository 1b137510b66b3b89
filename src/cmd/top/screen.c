#include "base/text.h"
#include "cmd/top/top.h"
#include "linux/permission.h"
#include "render/terminal.h"

enum { HEADING_LINES = 3, MAX_FILTER = 64, CONTROL_L = 12, MAX_KEYS_A_TICK = 256 };

static const char help[] =
	"Keys\n"
	"  Up Down j k  choose a row; PgUp, PgDn, Home and End go further\n"
	"  Enter        open a process's functions, regions and causes, from then on\n"
	"  Esc          go back, or clear the filter\n"
	"  b            a row for each process, each command or each cgroup, in turn\n"
	"  f m s        sort by faults, major faults or stall time, and draw that\n"
	"  p c          sort by pid or command\n"
	"  /            show only pids, commands or cgroups that hold some text\n"
	"  Space        pause the screen; counting goes on\n"
	"  h ?          this help\n"
	"  q            quit\n"
	"\n"
	"Columns\n"
	"  faults/s     page faults a second, in the last interval\n"
	"  major/s      those that needed I/O, or had to be retried\n"
	"  stall/s      time in faults each second, summed over threads\n"
	"  main cause   of faults of 50 us or more, and its share of the row's stall\n"
	"  all faults   since the row appeared\n"
	"  history      a cell for each interval; each row has its own scale\n"
	"A dim row had no fault in the last interval, and may have ended.\n";

static const char *const order_names[] = { "faults", "major faults", "stall", "pid", "command" };

struct top_screen {
	struct sink sink;
	struct top *top;
	bool has_faults;
	bool is_shared;
	bool is_open;
	bool unicode;
	bool paused;
	bool shows_help;
	bool typing;
	struct buffer filter;
	process_ranking ranking;
	struct process_key chosen; /* Followed as the order changes, */
	bool has_chosen; /* once a key has moved to it. */
	size_t cursor;
	size_t first_shown;
	struct process_focus *focus;
	struct buffer focus_text; /* Kept, so that a pause freezes it. */
	/* Remarks would wreck the screen, so they wait for it to close. */
	struct remarks outer;
	uint32_t remarks_before;
	string_id last_stale;
	char *warning; /* The latest. */
};

static void rank(struct top_screen *screen)
{
	const struct process_choice choice = { screen->top->order, buffer_string(&screen->filter),
					       true };
	const process_ranking *ranking = &screen->ranking;

	process_rates_rank(screen->top->rates, &choice, &screen->ranking);
	screen->cursor = 0;
	for (size_t i = 0; i < ranking->count && screen->has_chosen; i++)
		if (memcmp(&ranking->items[i]->key, &screen->chosen, sizeof(screen->chosen)) == 0)
			screen->cursor = i;
}

static size_t body_lines(void)
{
	unsigned rows, columns;

	terminal_size(&rows, &columns);
	return MAX(rows, HEADING_LINES + 3) - HEADING_LINES - 1;
}

static void move_cursor(struct top_screen *screen, ptrdiff_t distance)
{
	ptrdiff_t last = (ptrdiff_t)screen->ranking.count - 1;

	if (last < 0)
		return;
	screen->cursor = (size_t)MAX(MIN((ptrdiff_t)screen->cursor + distance, last), 0);
	screen->chosen = screen->ranking.items[screen->cursor]->key;
	screen->has_chosen = true;
}

static void show_rows_by(struct top_screen *screen, enum row_kind kind)
{
	struct top *top = screen->top;

	top->rates = &top->rates_by[kind];
	if (top->order == ORDER_PID)
		top->order = ORDER_COMMAND;
	screen->has_chosen = false;
}

/* Only a process can be opened, so a sum leads to those that are in it. */
static void open_sum(struct top_screen *screen)
{
	screen->filter.size = 0;
	buffer_text(&screen->filter, process_row_name(screen->ranking.items[screen->cursor],
						      screen->top->rates->kind));
	show_rows_by(screen, ROWS_BY_PID);
}

static void open_focus(struct top_screen *screen)
{
	move_cursor(screen, 0);
	screen->focus = process_focus_open(screen->chosen.pid,
					   screen->has_faults ? screen->top->trace : NULL);
	/* Its groupings hold ids of the trace that it shares. */
	screen->top->trace->may_forget = !screen->has_faults;
	screen->focus_text.size = 0;
	screen->paused = false;
}

static void close_focus(struct top_screen *screen)
{
	process_focus_close(screen->focus);
	screen->focus = NULL;
	screen->top->trace->may_forget = true;
}

static void type_key(struct top_screen *screen, int key)
{
	struct buffer *filter = &screen->filter;

	screen->typing = key != TERMINAL_ENTER && key != TERMINAL_ESCAPE;
	if (key == TERMINAL_ESCAPE)
		filter->size = 0;
	else if (key == TERMINAL_BACKSPACE)
		while (filter->size && (filter->bytes[--filter->size] & 0xc0) == 0x80)
			continue;
	else if (key >= ' ' && key < TERMINAL_UP && filter->size < MAX_FILTER)
		buffer_char(filter, (char)key);
}

static void list_key(struct top_screen *screen, int key)
{
	ptrdiff_t page = (ptrdiff_t)body_lines() - 1, all = (ptrdiff_t)screen->ranking.count;
	enum row_kind kind = screen->top->rates->kind;

	if (key == TERMINAL_UP || key == 'k' || key == TERMINAL_DOWN || key == 'j')
		move_cursor(screen, key == TERMINAL_UP || key == 'k' ? -1 : 1);
	else if (key == TERMINAL_PAGE_UP || key == TERMINAL_PAGE_DOWN)
		move_cursor(screen, key == TERMINAL_PAGE_UP ? -page : page);
	else if (key == TERMINAL_END)
		move_cursor(screen, all);
	else if (key == TERMINAL_HOME)
		screen->has_chosen = false;
	else if (key == 'b')
		show_rows_by(screen, (enum row_kind)((kind + 1) % ROW_KINDS));
	else if (key == TERMINAL_ENTER && all)
		(kind == ROWS_BY_PID ? open_focus : open_sum)(screen);
	else if (key == TERMINAL_ESCAPE || key == '/')
		screen->filter.size = 0;
	screen->typing = key == '/';
}

static void take_key(struct top_screen *screen, int key)
{
	static const char order_keys[] = "fmspc";
	const char *order = key > 0 && key < TERMINAL_UP ? strchr(order_keys, key) : NULL;

	if (key == TERMINAL_OTHER || key == CONTROL_L)
		return;
	if (key == 'p' && screen->top->rates->kind != ROWS_BY_PID)
		order = NULL;
	if (screen->typing)
		type_key(screen, key);
	else if (key == 'q')
		top_stop(screen->top);
	else if (screen->shows_help || key == 'h' || key == '?')
		screen->shows_help = !screen->shows_help;
	else if (key == ' ')
		screen->paused = !screen->paused;
	else if (order)
		screen->top->order = (enum rate_order)(order - order_keys);
	else if (!screen->focus)
		list_key(screen, key);
	else if (key == TERMINAL_ESCAPE || key == TERMINAL_LEFT || key == TERMINAL_BACKSPACE)
		close_focus(screen);
	rank(screen);
}

static void add_focus_status(struct buffer *out, const struct top_screen *screen)
{
	const struct process_focus *focus = screen->focus;

	text_printable(out, screen->chosen.command);
	if (focus->pid != NO_PID)
		buffer_format(out, "/%d", focus->pid);
	if (focus->failure)
		return;
	buffer_format(out, ": %s fault%s since Enter", show_count(focus->faults).text,
		      plural(focus->faults));
	if (focus->pipeline.trace && focus->trace->totals.lost)
		buffer_format(out, ", %s LOST", show_count(focus->trace->totals.lost).text);
	if (process_focus_has_ended(focus))
		buffer_text(out, "; it has ended");
}

static void add_status(struct buffer *out, const struct top_screen *screen)
{
	const struct trace *trace = screen->top->trace;

	if (screen->warning) {
		text_printable(out, screen->warning);
	} else if (trace_source_has(trace, SOURCE_ONLY_COUNTS)) {
		AUTO_FREE char *hint =
			permission_hint(PRIVILEGE_WHOLE_CPUS | PRIVILEGE_OTHER_USERS);

		buffer_format(out, "Counts from /proc: %s for stall times and brief processes",
			      hint);
	}
}

static void add_list(struct buffer *out, struct top_screen *screen, const struct text_style *style)
{
	const process_ranking *ranking = &screen->ranking;
	size_t room = body_lines() - 1;
	size_t first = MIN(screen->first_shown, ranking->count - MIN(ranking->count, room));

	first = MAX(MIN(first, screen->cursor), screen->cursor + 1 - MIN(screen->cursor + 1, room));
	screen->first_shown = first;
	top_table(out, screen->top, ranking->count ? ranking->items + first : NULL,
		  MIN(room, ranking->count - first), style, true);
	if (ranking->count)
		return;
	buffer_text(out, !screen->top->rates->interval_ns ? "Counting...\n"
			 : screen->filter.size ? "Nothing that faulted matches the filter.\n"
					       : "No faults.\n");
}

/* Its status line and all below it. */
static void add_focus(struct buffer *out, struct top_screen *screen, const struct text_style *style)
{
	const struct error *failure = screen->focus->failure;
	struct buffer *text = &screen->focus_text;

	if (!screen->paused || !text->size) {
		text->size = 0;
		add_focus_status(text, screen);
		buffer_char(text, '\n');
		if (failure)
			text_wrapped(text, "Not opened: ", failure->message, style->width);
		else
			top_focus_tables(text, screen->focus, screen->top->order, style,
					 (unsigned)body_lines());
	}
	buffer_add(out, text->bytes, text->size);
}

static void add_footer(struct buffer *out, struct top_screen *screen, unsigned width)
{
	if (screen->paused)
		buffer_text(out, "PAUSED  ");
	if (screen->typing || (screen->filter.size && !screen->focus)) {
		buffer_text(out, "filter: ");
		text_printable(out, buffer_string(&screen->filter));
		buffer_text(out, screen->typing ? "_  Enter keeps it, Esc clears it" : "  ");
	}
	if (screen->shows_help)
		buffer_text(out, "Any key goes back");
	if (screen->shows_help || screen->typing)
		return;

	/* Help and quit must show however little room is left. */
	const char *const keys[] = { screen->focus ? "Esc back  "
						   : "Enter open  / filter  b rows  ",
				     "f m s sort  ", "Space pause  " };
	static const char always[] = "h help  q quit";

	buffer_format(out, "by %s  |  ", order_names[screen->top->order]);
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (text_width(buffer_string(out)) + strlen(keys[i]) + strlen(always) > width)
			break;
		buffer_text(out, keys[i]);
	}
	buffer_text(out, always);
}

static enum line_look look_of_list_line(const struct top_screen *screen, unsigned row)
{
	size_t index = screen->first_shown + row - (HEADING_LINES + 1);

	if (screen->shows_help || screen->focus || row <= HEADING_LINES ||
	    index >= screen->ranking.count)
		return LOOK_PLAIN;
	if (index == screen->cursor)
		return LOOK_REVERSED;
	return screen->ranking.items[index]->last[RATE_FAULTS] ? LOOK_PLAIN : LOOK_DIM;
}

static void draw(struct top_screen *screen, bool afresh)
{
	struct text_style style = { .unicode = screen->unicode };
	AUTO_BUFFER text = { 0 };
	AUTO_BUFFER footer = { 0 };
	unsigned rows;

	terminal_size(&rows, &style.width);
	top_title(&text, screen->top);
	buffer_char(&text, '\n');
	top_sum(&text, screen->top);
	buffer_char(&text, '\n');
	if (screen->focus && !screen->shows_help) {
		add_focus(&text, screen, &style);
	} else {
		add_status(&text, screen);
		buffer_char(&text, '\n');
		if (screen->shows_help)
			buffer_text(&text, help);
		else
			add_list(&text, screen, &style);
	}

	char *rest = buffer_string(&text);
	bool follows_gap = false;

	for (unsigned row = 0; row + 1 < rows; row++) {
		const char *line = strsep(&rest, "\n") ?: "";
		bool is_heading = row == 0 || row == HEADING_LINES || follows_gap;

		terminal_put(row, line, is_heading ? LOOK_BOLD : look_of_list_line(screen, row));
		follows_gap = !*line;
	}
	add_footer(&footer, screen, style.width);
	terminal_put(rows - 1, buffer_string(&footer), LOOK_BOLD);
	terminal_show(afresh);
}

static void hold_remark(void *context, enum remark_level level, const char *text)
{
	struct top_screen *screen = context;

	/* What was true only while tracing went on is dropped. */
	if (level == REMARK_PROGRESS && !screen->top->trace->info.end_ns)
		screen->last_stale = (uint32_t)screen->top->trace->remarks.said.texts.count - 1;
	if (!remark_is_warning(level))
		return;
	free(screen->warning);
	screen->warning = string_format("warning: %.*s", (int)strcspn(text, "\n"), text);
}

/* Not before the first tick: a failure to attach should leave the terminal alone. */
static struct error *open_screen(struct top_screen *screen)
{
	struct remarks *remarks = &screen->top->trace->remarks;

	TRY(terminal_open(&screen->unicode));
	screen->is_open = true;
	screen->outer = (struct remarks){ .say = remarks->say, .context = remarks->context };
	screen->remarks_before = (uint32_t)remarks->said.texts.count;
	remarks->say = hold_remark;
	remarks->context = screen;
	return NULL;
}

static void close_screen(struct top_screen *screen)
{
	struct remarks *remarks = &screen->top->trace->remarks;

	terminal_close();
	held_output_release(&screen->top->held);
	remarks->say = screen->outer.say;
	remarks->context = screen->outer.context;
	for (string_id id = MAX(screen->remarks_before, 1); id < remarks->said.texts.count; id++)
		if (remarks->levels.items[id - 1] != REMARK_PROGRESS || id > screen->last_stale)
			remarks->say(remarks->context, remarks->levels.items[id - 1],
				     strings_get(&remarks->said, id));
}

static struct error *tick(struct sink *sink, uint64_t now_ns)
{
	struct top_screen *screen = CONTAINER_OF(sink, struct top_screen, sink);
	bool changed = !screen->is_open, afresh = false;

	if (!screen->is_open)
		TRY(open_screen(screen));
	held_output_take(&screen->top->held);
	if (screen->focus)
		process_focus_step(screen->focus);
	/* A pause stretches the interval, so the rates after it are its averages. */
	if (top_is_due(screen->top, now_ns) && !screen->paused) {
		top_roll(screen->top, now_ns);
		rank(screen);
		changed = true;
		afresh = screen->is_shared;
	}
	for (int key, taken = 0;
	     taken < MAX_KEYS_A_TICK && (key = terminal_key()) != TERMINAL_NO_KEY; taken++) {
		take_key(screen, key);
		changed = true;
		afresh |= key == CONTROL_L;
	}
	if (changed)
		draw(screen, afresh);
	return NULL;
}

static struct error *take_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct process_focus *focus = CONTAINER_OF(sink, struct top_screen, sink)->focus;

	return focus ? sink_faults(&focus->sink, faults, count) : NULL;
}

static void destroy(struct sink *sink)
{
	struct top_screen *screen = CONTAINER_OF(sink, struct top_screen, sink);

	if (screen->is_open)
		close_screen(screen);
	close_focus(screen);
	buffer_free(&screen->filter);
	buffer_free(&screen->focus_text);
	VECTOR_FREE(&screen->ranking);
	free(screen->warning);
	free(screen);
}

struct sink *top_screen_create(struct top *top, bool has_faults, bool is_shared)
{
	struct top_screen *screen = NEW(struct top_screen);

	screen->sink = (struct sink){ .faults = take_faults, .tick = tick, .destroy = destroy };
	screen->top = top;
	screen->has_faults = has_faults;
	screen->is_shared = is_shared;
	return &screen->sink;
}
