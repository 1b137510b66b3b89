/*
 * Acts as a JIT compiler does, step by step. Its code has places 0, 1 and so on, two to a page.
 *
 *   write N       puts code at place N
 *   run N PAGES   that code takes so many faults
 *   map N NAME    adds it to the perf map;  unmap  empties the map
 *   dump          begins a jitdump, which is buffered until  flush  or the end
 *   load N NAME   adds it to the jitdump, as line 10 + N of app.src
 *   move N M      moves it to place M, and tells the jitdump
 *   fork ... end  a child does these steps, and the parent goes on;  reap  waits for it
 *   sleep MS, await (a tracer), tell and hear (between parent and child)
 *
 * Each process prints "pid" and its number.
 */
#include "pages.h"

#include <stdint.h>

enum { CODE_SIZE = 256, PLACES = 8, CODE_LOAD = 0, CODE_MOVE = 1, DEBUG_INFO = 2 };

WRITER(original)

static char *arena;
static FILE *dump;
static uint64_t indexes[PLACES], loads;
static int channel[2];

static char *place(const char *word)
{
	return arena + (size_t)atoi(word) / 2 * PAGE + (size_t)atoi(word) % 2 * CODE_SIZE;
}

static void write_code(char *code)
{
	memcpy(code, (void *)original, CODE_SIZE);
	__builtin___clear_cache(code, code + CODE_SIZE);
}

static void add_to_map(const char *mode, const char *code, const char *name)
{
	char path[64];

	sprintf(path, "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, mode);

	MUST(map);
	if (name)
		fprintf(map, "%lx %x %s\n", (unsigned long)code, CODE_SIZE, name);
	fclose(map);
}

static void put(uint64_t number)
{
	fwrite(&number, sizeof(number), 1, dump);
}

static void put_pair(uint32_t first, uint32_t second)
{
	fwrite((uint32_t[]){ first, second }, sizeof(first), 2, dump);
}

static void begin_record(uint32_t type, size_t size)
{
	put_pair(type, (uint32_t)(16 + size));
	put((uint64_t)clock_ns(CLOCK_MONOTONIC));
}

static void begin_dump(void)
{
	char path[64];

	sprintf(path, "jit-%d.dump", getpid());
	MUST(dump = fopen(path, "w+"));
	map_pages(1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump));
	put_pair(0x4a695444, 1);
	put_pair(40, 0);
	put_pair(0, (uint32_t)getpid());
	put((uint64_t)clock_ns(CLOCK_MONOTONIC));
	put(0);
}

static void load(const char *word, const char *name)
{
	static const char file[] = "/src/app.src";
	uintptr_t code = (uintptr_t)place(word);

	begin_record(DEBUG_INFO, 32 + sizeof(file));
	put(code);
	put(1);
	put(code);
	put_pair(10 + (uint32_t)atoi(word), 0);
	fwrite(file, sizeof(file), 1, dump);
	begin_record(CODE_LOAD, 40 + strlen(name) + 1 + CODE_SIZE);
	put_pair((uint32_t)getpid(), (uint32_t)getpid());
	put(code);
	put(code);
	put(CODE_SIZE);
	put(indexes[atoi(word)] = ++loads);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(place(word), CODE_SIZE, 1, dump);
}

static void move(const char *from, const char *to)
{
	write_code(place(to));
	begin_record(CODE_MOVE, 48);
	put_pair((uint32_t)getpid(), (uint32_t)getpid());
	put((uintptr_t)place(to));
	put((uintptr_t)place(from));
	put((uintptr_t)place(to));
	put(CODE_SIZE);
	put(indexes[atoi(to)] = indexes[atoi(from)]);
}

static void say_pid(void)
{
	dprintf(STDOUT_FILENO, "pid %d\n", getpid());
}

static char **end_of(char **word)
{
	for (int depth = 0;; word++) {
		depth += !strcmp(*word, "fork") - !strcmp(*word, "end");
		if (!depth)
			return word;
	}
}

/* Gives the last word that the step took. */
static char **take_step(char **word)
{
	const char *step = *word;
	char byte = 0;

	if (!strcmp(step, "write")) {
		write_code(place(*++word));
	} else if (!strcmp(step, "run")) {
		size_t pages = (size_t)atoi(word[2]);

		((__typeof__(original) *)place(word[1]))(fresh_pages(pages), pages, PAGE);
		word += 2;
	} else if (!strcmp(step, "map")) {
		add_to_map("a", place(word[1]), word[2]);
		word += 2;
	} else if (!strcmp(step, "unmap")) {
		add_to_map("w", NULL, NULL);
	} else if (!strcmp(step, "dump")) {
		begin_dump();
	} else if (!strcmp(step, "flush")) {
		fflush(dump);
	} else if (!strcmp(step, "load") || !strcmp(step, "move")) {
		(*step == 'l' ? load : move)(word[1], word[2]);
		word += 2;
	} else if (!strcmp(step, "fork")) {
		if (!fork())
			say_pid();
		else
			word = end_of(word);
	} else if (!strcmp(step, "end")) {
		_exit(0);
	} else if (!strcmp(step, "reap")) {
		wait(NULL);
	} else if (!strcmp(step, "sleep")) {
		usleep((useconds_t)atoi(*++word) * 1000);
	} else if (!strcmp(step, "await")) {
		await_tracer();
	} else if (!strcmp(step, "tell")) {
		MUST(write(channel[1], &byte, 1) == 1);
	} else {
		MUST(!strcmp(step, "hear") && read(channel[0], &byte, 1) == 1);
	}
	return word;
}

int main(int argc, char **argv)
{
	arena = map_pages(PLACES / 2, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1);
	MUST(pipe(channel) == 0);
	say_pid();
	for (char **word = argv + 1; word < argv + argc; word++)
		word = take_step(word);
	return 0;
}
