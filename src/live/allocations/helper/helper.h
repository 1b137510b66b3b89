/*
 * The library that --allocations loads into a program. It needs no other library and exports
 * nothing, so it changes no symbol's presence or order. Its constructor finds the functions that
 * the program would have used, and puts its own in front of them.
 */
#pragma once

#include "live/allocations/preload.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
/* A program may lack any of them, even libc's, and must start all the same. */
#define IMPORTED extern __attribute__((weak, visibility("default")))

IMPORTED char **__environ;

enum { SMALLEST_BLOCK = 4096 };

enum entry_point {
#define HEAP(name, ...) ENTRY_##name,
#define OTHER(name) ENTRY_##name,
#define LISTING(name) ENTRY_##name,
#include "live/allocations/helper/entry_points.def"
	ENTRY_POINTS,
};

/* The program's own function for each, or 0. */
extern word originals[ENTRY_POINTS];
extern struct preload preload;
extern word page_size;

/* heap.c, mappings.c, programs.c and sandbox.c have one of these for each entry point. */
#define HEAP(name, ...) word stand_in_##name(word a, word b, word c, word d, word e);
#define OTHER(name) \
	word stand_in_##name(word a, word b, word c, word d, word e, word f, word g, word h);
#define LISTING(name) word stand_in_##name(word path, word first, ...);
#include "live/allocations/helper/entry_points.def"

/* Eight words hold the arguments of any of them, wherever the machine passes those. */
typedef word any_function(word a, word b, word c, word d, word e, word f, word g, word h);

#define STAND_IN(name) \
	word stand_in_##name(word a, word b, word c, word d, word e, word f, word g, word h)
#define CALL_ORIGINAL(entry) ((any_function *)originals[entry])(a, b, c, d, e, f, g, h)

/* redirect.c */
enum allocation_reach redirect_entry_points(void);
bool is_allocators_code(word address);
/* A function of the vDSO, or 0. */
word find_in_vdso(const char *name);

/* sender.c */
bool sender_open(const char *holder);
void sender_close(void);
/* Finds the ways to do without system calls. */
void sender_prepare(void);
/* The caller may be vfork's child, which shares its parent's variables. */
void sender_forget_thread(void);
uint64_t sender_now(void);
void send_start(enum allocation_reach reach);
void send_step(enum allocation_action action, word address, word size, word mark);
/* ALLOCATION_CALL, with the stack. False if nobody will hear of it. */
bool send_call(word old_block, word size, word mark);
/* Something can't be told, so no name that was given before can be trusted. */
void send_loss(void);

/* Says why, and from then on this process and its children make no system call for pgflt. */
void sender_retire(enum allocation_reach reach);
bool sender_has_retired(void);

/* sandbox.c: to be told of each system call that the program makes through libc's syscall. */
void sandbox_note_call(word number, word a, word b, word c);

/* starts.c: the addresses of the blocks that pgflt knows, so that other frees cost no record. */
bool starts_add(word address);
/* Whether it was there. */
bool starts_remove(word address);
