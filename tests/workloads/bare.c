/*
 * Build with -static -nostartfiles: a program so small that every one of its addresses has one
 * right name. It writes to 8 pages of `table` from touch, which outer calls through an inlined
 * function.
 */
#include <unistd.h>

enum { STRIDE = 65536, TOUCHES = 8 };

volatile char table[(TOUCHES + 2) * STRIDE] = { 1 };

__attribute__((noinline)) static void touch(volatile char *byte)
{
	*byte = 1;
}

__attribute__((always_inline)) static inline void touch_all(void)
{
	for (size_t i = 1; i <= TOUCHES; i++)
		touch(&table[i * STRIDE]);
}

__attribute__((noinline)) static void outer(void)
{
	touch_all();
	table[STRIDE] = 2;
}

void _start(void);

void _start(void)
{
	outer();
	_exit(0);
}
