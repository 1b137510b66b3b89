/* Writes records to the channel. When that is full it waits for pgflt, but not for long. */
#include "live/allocations/helper/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#ifndef SYS_clock_gettime /* musl, on 32-bit machines. */
#define SYS_clock_gettime SYS_clock_gettime32
#endif

enum {
	FUTEX_WAIT = 0,
	FUTEX_WAKE = 1,
	WAIT_NS = 100 * 1000 * 1000,
	/* A wait that runs out uses a twentieth of this, and one that is outrun by others 1. */
	PATIENCE = 20000,
	TIMEOUT_COST = 1000,
	SMALLEST_PAGE = 4096,
	STACK_GAP = 512 * 1024, /* The kernel maps nothing this near below the main stack. */
	WIPE_ON_FORK = 18,
};

/* What the plain system calls take, whatever the size of libc's time_t. */
struct kernel_time {
	long seconds;
	long nanoseconds;
};

#define HIDDEN extern __attribute__((visibility("hidden")))
HIDDEN const char __ehdr_start[], _etext[], __start_allocating[], __stop_allocating[];

static int (*read_clock)(int clock, struct kernel_time *time);
static word main_stack;
static bool has_retired;
static int32_t checked_pid;
static int32_t *unforked_pid; /* A fork clears it. NULL before Linux 4.14. */

static THREAD_LOCAL struct {
	int32_t tid;
	int32_t pid;
	bool is_foreign;
	uint64_t last_ns;
} self;

void sender_prepare(void)
{
	int32_t *page = raw_map(page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	if (page && RAW(SYS_madvise, page, page_size, WIPE_ON_FORK) == 0)
		unforked_pid = page;
	main_stack = (word)__builtin_frame_address(0);
	read_clock = (__typeof__(read_clock))(find_in_vdso("__vdso_clock_gettime")
						      ?: find_in_vdso("__kernel_clock_gettime"));
}

uint64_t sender_now(void)
{
	struct kernel_time time = { 0 };

	if (!read_clock || read_clock(CLOCK_MONOTONIC, &time) != 0)
		RAW(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
	return (uint64_t)time.seconds * 1000000000 + (uint64_t)time.nanoseconds;
}

void send_loss(void)
{
	(void)SHARED_REPLACE(preload.channel->lost_since_ns, 0, sender_now());
}

/* Without /proc, only the first process of a new namespace can tell. */
static bool is_foreign(void)
{
	const struct namespaces *home = &preload.channel->namespaces;
	struct namespaces own;

	preload_read_namespaces(&own);
	if (!*own.pid)
		return RAW(SYS_getppid) == 0;
	return !raw_equal(own.pid, home->pid) || !raw_equal(own.time, home->time);
}

void sender_forget_thread(void)
{
	self.pid = 0;
}

/* There are more ways to fork than libc would tell of. */
static bool knows_thread(void)
{
	return self.pid && (unforked_pid ? self.pid == SHARED_LOAD(*unforked_pid)
					 : self.tid == RAW(SYS_gettid));
}

static bool may_send(void)
{
	if (sender_has_retired() || SHARED_LOAD(preload.channel->is_closed))
		return false;
	if (knows_thread())
		return !self.is_foreign;

	const int32_t pid = (int32_t)RAW(SYS_getpid);

	self.tid = (int32_t)RAW(SYS_gettid);
	self.is_foreign = pid != SHARED_LOAD(checked_pid) && is_foreign();
	self.pid = pid;
	if (unforked_pid)
		SHARED_STORE(*unforked_pid, pid);
	/* It has inherited blocks, and can't say when it frees them. */
	if (self.is_foreign)
		send_loss();
	else
		SHARED_STORE(checked_pid, pid);
	return !self.is_foreign;
}

bool sender_open(const char *holder)
{
	char path[PRELOAD_PATH_BYTES];

	if (!preload_init(&preload, holder))
		return false;
	raw_append(path, preload.library)[-1] = '0' + CHANNEL_FD;

	long fd = RAW(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return false;
	preload.channel = raw_map(sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	RAW(SYS_close, fd);
	if (!preload.channel)
		return false;
	SHARED_ADD(preload.channel->starting, UINT32_MAX);
	checked_pid = (int32_t)RAW(SYS_getpid);
	if (!is_foreign())
		return true;
	sender_close();
	return false;
}

void sender_close(void)
{
	RAW(SYS_munmap, preload.channel, sizeof(struct channel));
	preload.channel = NULL;
}

static void ring_bell(void)
{
	SHARED_ADD(preload.channel->bell, 1);
	RAW(SYS_futex, &preload.channel->bell, FUTEX_WAKE, 1);
}

/* Gives the slot's number, or -1 after a loss. `count` is a power of two. */
static int claim_slot(uint32_t *next, uint8_t *states, uint32_t count)
{
	struct channel *channel = preload.channel;

	for (int patience = PATIENCE; patience > 0;) {
		const uint32_t readings = SHARED_LOAD(channel->readings);
		const uint32_t slot = SHARED_ADD(*next, 1);

		if (slot < count) {
			if (!((slot + 1) & (count / 4 - 1)))
				ring_bell();
			if (SHARED_REPLACE(states[slot], SLOT_FREE, SLOT_WRITING))
				return (int)slot;
			continue;
		}
		if (SHARED_LOAD(channel->is_closed) || SHARED_LOAD(channel->lost_since_ns))
			break;
		ring_bell();

		long outcome = RAW(SYS_futex, &channel->readings, FUTEX_WAIT, readings,
				   &((struct kernel_time){ 0, WAIT_NS }));

		patience -= outcome == -ETIMEDOUT ? TIMEOUT_COST : 1;
	}
	send_loss();
	return -1;
}

/* A read that faults maps the pages around it too, where a write would map one. */
static void touch(const void *place)
{
	(void)*(const volatile char *)place;
}

/* arm64 may keep a tag in the top byte of a pointer, and a fault's address has none. */
static uint64_t untagged(word address)
{
	return address & ~(UINT64_C(0xff) << 56);
}

static void publish(struct record *record, uint8_t *state, const struct allocation_step *step)
{
	uint64_t now_ns = sender_now();

	touch(record);
	record->time_ns = self.last_ns = now_ns > self.last_ns ? now_ns : self.last_ns + 1;
	record->pid = self.pid;
	record->tid = self.tid;
	record->step = *step;
	SHARED_STORE(*state, SLOT_FULL);
}

static void send(const struct allocation_step *step)
{
	struct channel *channel = preload.channel;
	int slot = may_send() ? claim_slot(&channel->next_plain, channel->plain_states, PLAIN_SLOTS)
			      : -1;

	if (slot >= 0)
		publish(&channel->plain[slot], &channel->plain_states[slot], step);
}

void send_step(enum allocation_action action, word address, word size, word mark)
{
	send(&(struct allocation_step){ action, 0, untagged(address), size, mark });
}

void send_start(enum allocation_reach reach)
{
	send(&(struct allocation_step){ ALLOCATION_START, reach, (word)__ehdr_start,
					(word)_etext - (word)__ehdr_start, (word)__start_allocating,
					(word)__stop_allocating - (word)__start_allocating });
}

void sender_retire(enum allocation_reach reach)
{
	send_start(reach);
	SHARED_STORE(has_retired, true);
}

bool sender_has_retired(void)
{
	return SHARED_LOAD(has_retired);
}

/* A stack may end at any page: a coroutine's is known to nobody else. */
static size_t copy_stack(uint8_t *copy, word start)
{
	const word next_page = (start | (SMALLEST_PAGE - 1)) + 1;
	const bool goes_on = main_stack - next_page < STACK_GAP || raw_is_readable(next_page);
	const size_t size = goes_on ? STACK_COPY_BYTES : next_page - start;

	_Static_assert((size_t)STACK_COPY_BYTES == SMALLEST_PAGE, "one probe must be enough");
	touch(copy + STACK_COPY_BYTES - 1);
	__builtin_memcpy(copy, (const void *)start, size);
	return size;
}

__attribute__((noinline)) bool send_call(word old_block, word size, word mark)
{
	struct channel *channel = preload.channel;
	int slot =
		may_send() ? claim_slot(&channel->next_call, channel->call_states, CALL_SLOTS) : -1;

	if (slot < 0)
		return false;

	struct call_record *call = &channel->calls[slot];
	word registers[MAX_REGISTERS] = { 0 };

	/* In the order of CALL_REGISTERS. The link register is stale, and the tables know that. */
#if defined(__x86_64__)
	enum { STACK_POINTER = 1 };
	__asm__ volatile("mov %%rbp, (%0); mov %%rsp, 8(%0); lea 0(%%rip), %%rax; mov %%rax, 16(%0)"
			 :
			 : "r"(registers)
			 : "rax", "memory");
#elif defined(__aarch64__)
	enum { STACK_POINTER = 2 };
	__asm__ volatile("stp x29, x30, [%0]; mov x9, sp; adr x10, .; stp x9, x10, [%0, 16]"
			 :
			 : "r"(registers)
			 : "x9", "x10", "memory");
#else
	enum { STACK_POINTER = 2 };
	__asm__ volatile("str r7, [%0]; str r11, [%0, #4]; mov r3, sp; str r3, [%0, #8];"
			 "str lr, [%0, #12]; mov r3, pc; str r3, [%0, #16]"
			 :
			 : "r"(registers)
			 : "r3", "memory");
#endif
	touch(call);
	for (size_t i = 0; i < MAX_REGISTERS; i++)
		call->registers[i] = registers[i];
	call->stack_size = copy_stack(call->stack, registers[STACK_POINTER]);
	publish(&call->record, &channel->call_states[slot],
		&(struct allocation_step){ ALLOCATION_CALL, 0, untagged(old_block), size, mark });
	return true;
}
