#include "symbol/kernel/bpf_query.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "symbol/demangle.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

/* Numbers newer than the oldest kernel headers that build pgflt. */
enum {
	HELPER_SNPRINTF = 165,
	PSEUDO_MAP_VALUE = 2,
	MAP_FREEZE = 22,
	READ_ONLY_TO_PROGRAM = 1 << 7
};
enum { ANSWER_SIZE = 640 };

struct kernel_query {
	int answer;
	int program;
};

static int call_bpf(int command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel insists that every byte which a command doesn't use be zero. */
static union bpf_attr *cleared(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

static int create_cell(uint32_t size, uint32_t flags)
{
	union bpf_attr attr;

	cleared(&attr)->map_type = BPF_MAP_TYPE_ARRAY;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = size;
	attr.max_entries = 1;
	attr.map_flags = flags;
	return call_bpf(BPF_MAP_CREATE, &attr);
}

static bool use_cell(int command, int cell, void *value)
{
	static const uint32_t key = 0;
	union bpf_attr attr;

	cleared(&attr)->map_fd = (uint32_t)cell;
	attr.key = value ? (uintptr_t)&key : 0;
	attr.value = (uintptr_t)value;
	return call_bpf(command, &attr) == 0;
}

/* snprintf(answer, ANSWER_SIZE, format, &arguments[0], 8) */
static int load_program(int answer, int format)
{
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 0, 0 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_2, -8, 0 },
		{ BPF_LD | BPF_DW, BPF_REG_1, PSEUDO_MAP_VALUE, 0, answer },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, ANSWER_SIZE },
		{ BPF_LD | BPF_DW, BPF_REG_3, PSEUDO_MAP_VALUE, 0, format },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_5, 0, 0, 8 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_SNPRINTF },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	union bpf_attr attr;

	cleared(&attr)->prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = COUNT_OF(code);
	attr.license = (uintptr_t) "Dual MIT/GPL";
	strcpy(attr.prog_name, "pgflt_names");
	return call_bpf(BPF_PROG_LOAD, &attr);
}

static bool ask(const struct kernel_query *query, uint64_t address, char answer[ANSWER_SIZE])
{
	union bpf_attr attr;

	cleared(&attr)->test.prog_fd = (uint32_t)query->program;
	attr.test.ctx_in = (uintptr_t)&address;
	attr.test.ctx_size_in = sizeof(address);
	return call_bpf(BPF_PROG_TEST_RUN, &attr) == 0 && (int32_t)attr.test.retval > 0 &&
	       use_cell(BPF_MAP_LOOKUP_ELEM, query->answer, answer);
}

struct kernel_query *kernel_query_create(void)
{
	int64_t restriction = 0;
	char text[ANSWER_SIZE] = "%pS";

	/* At 2 the machine's owner has hidden the kernel's layout from root too. */
	file_read_number("/proc/sys/kernel/kptr_restrict", &restriction);
	if (restriction >= 2)
		return NULL;

	AUTO_CLOSE int format = create_cell(8, READ_ONLY_TO_PROGRAM);

	if (format < 0 || !use_cell(BPF_MAP_UPDATE_ELEM, format, text) ||
	    !use_cell(MAP_FREEZE, format, NULL))
		return NULL;

	struct kernel_query *query = NEW(struct kernel_query);

	query->answer = create_cell(ANSWER_SIZE, 0);
	query->program = load_program(query->answer, format);
	if (query->program >= 0 && ask(query, 0, text))
		return query;
	kernel_query_destroy(query);
	return NULL;
}

void kernel_query_destroy(struct kernel_query *query)
{
	if (!query)
		return;
	cleanup_close(&query->program);
	cleanup_close(&query->answer);
	free(query);
}

static uint64_t read_hex(struct reader *text)
{
	reader_skip(text, strlen("0x"));
	return reader_digits(text, 16);
}

/* "bpf_prog_", a tag of 16 hexadecimal digits, and perhaps a name. */
static bool is_bpf_program(const char *name)
{
	return text_starts(name, "bpf_prog_") &&
	       strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == 16;
}

/* The answer is "name+0x1f/0x80", then " [module]" in one; or the bare address. */
struct kernel_symbol kernel_query_find(struct kernel_query *query, uint64_t address,
				       struct strings *strings)
{
	char answer[ANSWER_SIZE] = "";

	if (!ask(query, address, answer))
		return (struct kernel_symbol){ 0 };

	struct reader text = reader_over(answer, strnlen(answer, sizeof(answer)));
	size_t name_size = reader_until(&text, '+').left;
	uint64_t offset = read_hex(&text);

	reader_accept(&text, '/');

	uint64_t size = read_hex(&text);

	if (text.failed)
		return (struct kernel_symbol){ 0 };
	reader_until(&text, '[');

	struct reader module = reader_until(&text, ']');

	answer[name_size] = '\0';

	struct kernel_symbol found = { { address - offset, size, demangle(strings, answer) } };

	/* As /proc/kallsyms has them. */
	if (module.left)
		found.module = strings_add_bytes(strings, (const char *)module.next, module.left);
	else if (is_bpf_program(answer))
		found.module = strings_add(strings, "bpf");
	return found;
}
