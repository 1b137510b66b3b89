#include "render/terminal.h"

#if HAVE_CURSES

#include "base/library.h"
#include "base/text.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <langinfo.h>
#include <locale.h>

enum { ESCAPE_DELAY_MS = 25 };

/* clang-format off */
#define FUNCTIONS(each)                                                                           \
	each(newterm) each(delscreen) each(endwin) each(newwin) each(delwin) each(cbreak)         \
	each(noecho) each(curs_set) each(set_escdelay) each(keypad) each(nodelay) each(wgetch)    \
	each(getmaxx) each(getmaxy) each(wmove) each(wclrtoeol) each(waddstr) each(wchgat)        \
	each(clearok) each(wrefresh)
/* clang-format on */

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} curses;

static SCREEN *screen;
static WINDOW *window;

struct error *terminal_check(void)
{
	return library_load("libncursesw.so.6", "libncursesw6", FUNCTIONS(LIBRARY_NAME), &curses);
}

struct error *terminal_open(bool *unicode)
{
	TRY(terminal_check());
	setlocale(LC_CTYPE, "");
	*unicode = text_equal(nl_langinfo(CODESET), "UTF-8");
	screen = curses.newterm(NULL, stdout, stdin);
	if (!screen)
		return error_remedy(
			error_new("cannot draw on a terminal of type '%s'", getenv("TERM") ?: ""),
			"set TERM, as to xterm, or use --batch");
	/* A window that fills the screen follows its size. */
	window = curses.newwin(0, 0, 0, 0);
	curses.cbreak();
	curses.noecho();
	curses.curs_set(0);
	curses.set_escdelay(ESCAPE_DELAY_MS);
	curses.keypad(window, true);
	curses.nodelay(window, true);
	return NULL;
}

void terminal_close(void)
{
	if (!screen)
		return;
	curses.delwin(window);
	curses.endwin();
	curses.delscreen(screen);
	screen = NULL;
}

void terminal_size(unsigned *rows, unsigned *columns)
{
	*rows = (unsigned)MAX(curses.getmaxy(window), 1);
	*columns = (unsigned)MAX(curses.getmaxx(window), 1);
}

int terminal_key(void)
{
	static const struct {
		int theirs;
		enum terminal_key ours;
	} keys[] = {
		{ ERR, TERMINAL_NO_KEY },
		{ KEY_UP, TERMINAL_UP },
		{ KEY_DOWN, TERMINAL_DOWN },
		{ KEY_PPAGE, TERMINAL_PAGE_UP },
		{ KEY_NPAGE, TERMINAL_PAGE_DOWN },
		{ KEY_HOME, TERMINAL_HOME },
		{ KEY_END, TERMINAL_END },
		{ KEY_LEFT, TERMINAL_LEFT },
		{ KEY_ENTER, TERMINAL_ENTER },
		{ KEY_RIGHT, TERMINAL_ENTER },
		{ '\n', TERMINAL_ENTER },
		{ '\r', TERMINAL_ENTER },
		{ KEY_BACKSPACE, TERMINAL_BACKSPACE },
		{ '\b', TERMINAL_BACKSPACE },
		{ '\177', TERMINAL_BACKSPACE },
	};
	int key = curses.wgetch(window);

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i].theirs == key)
			return keys[i].ours;
	return key < TERMINAL_UP ? key : TERMINAL_OTHER;
}

void terminal_put(unsigned row, const char *text, enum line_look look)
{
	static const attr_t attributes[] = { A_NORMAL, A_BOLD, A_REVERSE, A_DIM };

	/* What spills over is cleared when the next row is put. */
	curses.wmove(window, (int)row, 0);
	curses.wclrtoeol(window);
	curses.waddstr(window, text);
	curses.wmove(window, (int)row, 0);
	curses.wchgat(window, -1, attributes[look], 0, NULL);
}

void terminal_show(bool afresh)
{
	curses.clearok(window, afresh);
	curses.wrefresh(window);
}

#else

struct error *terminal_check(void)
{
	return error_remedy(error_new("this build has no terminal screen"),
			    PGFLT_STATIC ? "a static build never has one"
					 : "install libncurses-dev, and build again");
}

struct error *terminal_open(bool *unicode)
{
	return terminal_check();
}

void terminal_close(void)
{
}

void terminal_size(unsigned *rows, unsigned *columns)
{
	*rows = *columns = 1;
}

int terminal_key(void)
{
	return TERMINAL_NO_KEY;
}

void terminal_put(unsigned row, const char *text, enum line_look look)
{
}

void terminal_show(bool afresh)
{
}

#endif
