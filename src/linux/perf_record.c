#include "linux/perf_record.h"

#include <sys/mman.h>

enum {
	WORD = 8,
	MISC_SWITCH_OUT_PREEMPT = 1 << 14,
	MISC_MMAP_BUILD_ID = 1 << 14,
	BRANCH_HW_INDEX = 1 << 17,
	BRANCH_COUNTERS = 1 << 19,
	BRANCH_ENTRY_SIZE = 24,
};

struct perf_layout perf_layout_of(const struct perf_event_attr *attr)
{
	return (struct perf_layout){
		.sample_type = attr->sample_type,
		.read_format = attr->read_format,
		.branch_sample_type = attr->branch_sample_type,
		.user_registers = attr->sample_regs_user,
		.interrupt_registers = attr->sample_regs_intr,
		.sample_id_all = attr->sample_id_all,
	};
}

static inline uint64_t word_if(struct reader *body, uint64_t sampled)
{
	return sampled ? reader_u64(body) : 0;
}

static uint64_t bits_set(uint64_t mask)
{
	uint64_t count = 0;

	for (; mask; mask &= mask - 1)
		count++;
	return count;
}

static inline void read_thread(struct reader *body, uint64_t type, struct perf_sample *sample)
{
	sample->pid = type & PERF_SAMPLE_TID ? (int32_t)reader_u32(body) : NO_PID;
	sample->tid = type & PERF_SAMPLE_TID ? (int32_t)reader_u32(body) : NO_PID;
}

static inline void read_id_and_cpu(struct reader *body, uint64_t type, struct perf_sample *sample)
{
	if (type & PERF_SAMPLE_ID)
		sample->id = reader_u64(body);
	word_if(body, type & PERF_SAMPLE_STREAM_ID);
	sample->cpu = NO_CPU;
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (int32_t)reader_u32(body);
		reader_u32(body);
	}
}

static inline void skip_counter_values(struct reader *body, uint64_t format)
{
	uint64_t counters = format & PERF_FORMAT_GROUP ? reader_u64(body) : 1;

	word_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	word_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	reader_array(body, counters,
		     WORD * (1 + bits_set(format & (PERF_FORMAT_ID | READ_FORMAT_LOST))));
}

static inline void skip_branches(struct reader *body, uint64_t branch_type)
{
	uint64_t branches = reader_u64(body);

	word_if(body, branch_type & BRANCH_HW_INDEX);
	reader_array(body, branches,
		     BRANCH_ENTRY_SIZE + (branch_type & BRANCH_COUNTERS ? WORD : 0));
}

static inline struct reader read_user_stack(struct reader *body)
{
	uint64_t reserved = reader_u64(body);
	struct reader stack = reader_slice(body, reserved);
	uint64_t filled = word_if(body, reserved);

	return reader_slice(&stack, MIN(filled, reserved));
}

bool perf_decode_sample(const struct perf_layout *layout, const struct perf_record *record,
			struct perf_sample *sample)
{
	const uint64_t type = layout->sample_type;
	const struct reader nothing = { 0 };
	struct reader body = record->body;

	sample->id = word_if(&body, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = word_if(&body, type & PERF_SAMPLE_IP);
	read_thread(&body, type, sample);
	sample->time_ns = word_if(&body, type & PERF_SAMPLE_TIME);
	sample->address = word_if(&body, type & PERF_SAMPLE_ADDR);
	read_id_and_cpu(&body, type, sample);
	sample->period = word_if(&body, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		skip_counter_values(&body, layout->read_format);
	sample->callchain = type & PERF_SAMPLE_CALLCHAIN
				    ? reader_array(&body, reader_u64(&body), WORD)
				    : nothing;
	sample->raw = type & PERF_SAMPLE_RAW ? reader_slice(&body, reader_u32(&body)) : nothing;
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&body, layout->branch_sample_type);
	sample->register_abi = word_if(&body, type & PERF_SAMPLE_REGS_USER);
	sample->registers = sample->register_abi
				    ? reader_slice(&body, bits_set(layout->user_registers) * WORD)
				    : nothing;
	sample->user_stack = type & PERF_SAMPLE_STACK_USER ? read_user_stack(&body) : nothing;
	sample->weight = word_if(&body, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	sample->data_source = word_if(&body, type & PERF_SAMPLE_DATA_SRC);
	word_if(&body, type & PERF_SAMPLE_TRANSACTION);
	sample->interrupt_abi = word_if(&body, type & PERF_SAMPLE_REGS_INTR);
	sample->interrupt_registers =
		sample->interrupt_abi
			? reader_slice(&body, bits_set(layout->interrupt_registers) * WORD)
			: nothing;
	sample->physical = word_if(&body, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = word_if(&body, type & SAMPLE_CGROUP);
	sample->page_size = word_if(&body, type & SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = word_if(&body, type & SAMPLE_CODE_PAGE_SIZE);
	return !body.failed;
}

bool perf_decode_trailer(const struct perf_layout *layout, const struct perf_record *record,
			 struct perf_sample *sample)
{
	const uint64_t members = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	const uint64_t type = layout->sample_id_all ? layout->sample_type & members : 0;
	struct reader body = record->body;

	/* A body that is too short makes this wrap, and so fail. */
	reader_skip(&body, body.left - bits_set(type) * WORD);
	sample->id = 0;
	read_thread(&body, type, sample);
	sample->time_ns = word_if(&body, type & PERF_SAMPLE_TIME);
	read_id_and_cpu(&body, type, sample);
	if (type & PERF_SAMPLE_IDENTIFIER)
		sample->id = reader_u64(&body);
	return !body.failed;
}

static void read_file_identity(struct reader *body, uint16_t misc, struct file_identity *identity)
{
	if (misc & MISC_MMAP_BUILD_ID) {
		uint8_t size = reader_u8(body);

		identity->build_id_size = MIN(size, MAX_BUILD_ID);
		reader_skip(body, 3);
		reader_copy(body, identity->build_id, identity->build_id_size);
		reader_skip(body, MAX_BUILD_ID - identity->build_id_size);
		return;
	}
	identity->device_major = reader_u32(body);
	identity->device_minor = reader_u32(body);
	identity->inode = reader_u64(body);
	identity->generation = reader_u64(body);
}

static void read_map(struct reader *body, const struct perf_record *record, struct map_event *map)
{
	*map = (struct map_event){ .start = reader_u64(body) };
	if (__builtin_add_overflow(map->start, reader_u64(body), &map->end))
		map->end = UINT64_MAX;
	map->file_offset = reader_u64(body);
	if (record->type == PERF_RECORD_MMAP2) {
		read_file_identity(body, record->misc, &map->identity);

		uint32_t protection = reader_u32(body);

		map->flags = (protection & PROT_READ ? MAPPING_READ : 0U) |
			     (protection & PROT_WRITE ? MAPPING_WRITE : 0U) |
			     (protection & PROT_EXEC ? MAPPING_EXEC : 0U) |
			     (reader_u32(body) & MAP_SHARED ? MAPPING_SHARED : 0U);
	} else {
		map->flags = MAPPING_VAGUE |
			     (record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0U : MAPPING_EXEC);
	}
	map->path = reader_string(body);
}

static void read_task_change(struct reader *body, struct event *event)
{
	event->pid = (int32_t)reader_u32(body);
	event->parent.pid = (int32_t)reader_u32(body);
	event->tid = (int32_t)reader_u32(body);
	event->parent.tid = (int32_t)reader_u32(body);
}

bool perf_decode_sideband(const struct perf_layout *layout, const struct perf_record *record,
			  struct event *event)
{
	struct reader body = record->body;
	struct perf_sample trailer;

	if (!perf_decode_trailer(layout, record, &trailer))
		return false;
	*event = (struct event){ .pid = trailer.pid,
				 .tid = trailer.tid,
				 .cpu = trailer.cpu,
				 .time_ns = trailer.time_ns };
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		event->type = EVENT_MAP;
		event->pid = (int32_t)reader_u32(&body);
		event->tid = (int32_t)reader_u32(&body);
		read_map(&body, record, &event->map);
		break;
	case PERF_RECORD_COMM:
		event->type = record->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_COMM;
		event->pid = (int32_t)reader_u32(&body);
		event->tid = (int32_t)reader_u32(&body);
		event->comm = reader_string(&body);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = record->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
		read_task_change(&body, event);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		event->type = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? EVENT_SWITCH_OUT
									 : EVENT_SWITCH_IN;
		event->preempted = record->misc & MISC_SWITCH_OUT_PREEMPT;
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		word_if(&body, record->type == PERF_RECORD_LOST);
		event->type = EVENT_LOSS;
		event->loss = (struct loss){ .faults = UNMEASURED,
					     .records = reader_u64(&body),
					     .until_ns = event->time_ns };
		break;
	default:
		break;
	}
	return !body.failed;
}

static enum fault_mode mode_of(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_USER:
		return MODE_USER;
	case PERF_RECORD_MISC_KERNEL:
		return MODE_KERNEL;
	default:
		return MODE_UNKNOWN;
	}
}

void perf_sample_to_fault(const struct perf_layout *layout, const struct perf_record *record,
			  const struct perf_sample *sample, struct event *event)
{
	const uint64_t type = layout->sample_type;

	event->pid = sample->pid;
	event->tid = sample->tid;
	event->cpu = sample->cpu;
	event->time_ns = sample->time_ns;
	event->detail = 0;
	event->fault = (struct fault_event){
		.ip = sample->ip,
		.address = sample->address,
		.cgroup_id = sample->cgroup_id,
		.page_size = sample->page_size,
		.physical = sample->physical,
		.weight = 1,
		.evidence = (uint16_t)((type & PERF_SAMPLE_IP ? 0 : EVIDENCE_NO_IP) |
				       (type & PERF_SAMPLE_ADDR ? 0 : EVIDENCE_NO_ADDRESS)),
		.sampled = (uint8_t)((type & SAMPLE_DATA_PAGE_SIZE ? SAMPLED_PAGE_SIZE : 0) |
				     (type & PERF_SAMPLE_PHYS_ADDR ? SAMPLED_PHYSICAL : 0)),
		.mode = (uint8_t)mode_of(record->misc),
	};
}

struct callchain perf_sample_callchain(const struct perf_sample *sample,
				       uint64_t room[MAX_STACK_DEPTH])
{
	struct callchain chain = { .ips = room };
	struct reader words = sample->callchain;
	uint64_t context = (uint64_t)PERF_CONTEXT_USER;

	while (words.left && chain.depth < MAX_STACK_DEPTH) {
		uint64_t word = reader_u64(&words);

		if (word >= (uint64_t)PERF_CONTEXT_MAX) {
			context = word;
		} else if (context == (uint64_t)PERF_CONTEXT_USER) {
			room[chain.depth++] = word;
		} else if (context == (uint64_t)PERF_CONTEXT_KERNEL &&
			   chain.depth == chain.kernel_depth) {
			room[chain.depth++] = word;
			chain.kernel_depth++;
		}
	}
	return chain;
}

struct callchain perf_sample_stack(const struct perf_layout *layout,
				   const struct perf_sample *sample, uint64_t room[MAX_STACK_DEPTH],
				   struct stack_sample *stack)
{
	struct callchain chain = perf_sample_callchain(sample, room);

	if (layout->sample_type & PERF_SAMPLE_STACK_USER && sample->registers.left) {
		*stack = (struct stack_sample){ layout->user_registers, sample->registers,
						sample->user_stack,
						sample->register_abi == PERF_SAMPLE_REGS_ABI_32 };
		chain.sample = stack;
	}
	return chain;
}

uint64_t perf_sample_register(const struct perf_layout *layout, const struct perf_sample *sample,
			      unsigned number)
{
	struct reader words = sample->registers;
	uint64_t bit = UINT64_C(1) << number;

	if (!(layout->user_registers & bit))
		return 0;
	reader_skip(&words, bits_set(layout->user_registers & (bit - 1)) * WORD);
	return reader_u64(&words);
}
