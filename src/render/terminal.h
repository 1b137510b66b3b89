/* A whole-screen display of lines, through ncurses, which is loaded on first use. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum line_look { LOOK_PLAIN, LOOK_BOLD, LOOK_REVERSED, LOOK_DIM };

/* Other keys are their characters. */
enum terminal_key {
	TERMINAL_NO_KEY = -1,
	TERMINAL_ESCAPE = 27,
	TERMINAL_UP = 256,
	TERMINAL_DOWN,
	TERMINAL_PAGE_UP,
	TERMINAL_PAGE_DOWN,
	TERMINAL_HOME,
	TERMINAL_END,
	TERMINAL_LEFT,
	TERMINAL_ENTER,
	TERMINAL_BACKSPACE,
	TERMINAL_OTHER, /* A new size too. */
};

/* Whether there can be a screen at all. It changes nothing. */
MUST_CHECK struct error *terminal_check(void);
/* Takes over standard input and output. `unicode` is whether it can show more than ASCII. */
MUST_CHECK struct error *terminal_open(bool *unicode);
void terminal_close(void);

void terminal_size(unsigned *rows, unsigned *columns);
/* Never waits. */
int terminal_key(void);
/* Printable text, cut at the edge. Put every row, from the top, then show them. */
void terminal_put(unsigned row, const char *text, enum line_look look);
/* `afresh` repaints even what should be there already. */
void terminal_show(bool afresh);
