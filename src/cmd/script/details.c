#include "cmd/script/details.h"

#include "base/text.h"
#include "cmd/script/names.h"
#include "linux/perf_record.h"
#include "symbol/names.h"

#include <inttypes.h>

/* Software events say "not available" in every part; kernels from 6.1 say so in one more. */
static void write_data_source(struct buffer *out, uint64_t source)
{
	enum { LEVEL_NUMBER_SHIFT = 33, NO_LEVEL_NUMBER = 0xf };
	bool has_level_number = (source >> LEVEL_NUMBER_SHIFT & NO_LEVEL_NUMBER) == NO_LEVEL_NUMBER;

	script_address(out, source);
	buffer_format(out, " |OP N/A|LVL N/A%s|SNP N/A|TLB N/A|LCK N/A|BLK  N/A",
		      has_level_number ? " or N/A" : "");
}

void script_costs(struct buffer *out, const struct script_event *event,
		  const struct record_detail *detail)
{
	if (event->fields & SCRIPT_DATA_SRC)
		write_data_source(out, detail->data_source);
	if (event->fields & SCRIPT_WEIGHT)
		buffer_padded(out,
			      event->has_split_weight ? (uint32_t)detail->weight : detail->weight,
			      16, ' ');
	if (event->fields & SCRIPT_INS_LAT)
		buffer_padded(out, (uint16_t)(detail->weight >> 32), 16, ' ');
}

static struct shown register_name(const char *arch, unsigned number)
{
	static const char *const x86[] = { "AX", "BX",	  "CX", "DX", "SI", "DI", "BP", "SP",
					   "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS" };
	static const char *const arm[] = { "fp", "ip", "sp", "lr", "pc" };
	static const char *const arm64[] = { "lr", "sp", "pc" };
	enum { X86_NUMBERED = 16, X86_END = 24, ARM_NAMED = 11, ARM64_NAMED = 30 };
	bool is_x86 = text_equal(arch, "x86_64") || text_ends(arch, "86");
	bool is_arm64 = text_equal(arch, "aarch64") || text_equal(arch, "arm64");
	bool is_arm = !is_arm64 && text_starts(arch, "arm");
	AUTO_FREE char *name = NULL;
	struct shown shown = { "" };

	if (is_x86 && number < X86_END)
		name = number < X86_NUMBERED ? string_copy(x86[number])
					     : string_format("R%u", number - 8);
	else if (is_arm64 && number < ARM64_NAMED + COUNT_OF(arm64))
		name = number < ARM64_NAMED ? string_format("x%u", number)
					    : string_copy(arm64[number - ARM64_NAMED]);
	else if (is_arm && number < ARM_NAMED + COUNT_OF(arm))
		name = number < ARM_NAMED ? string_format("r%u", number)
					  : string_copy(arm[number - ARM_NAMED]);
	else
		name = string_format("#%u", number);
	memcpy(shown.text, name, strlen(name));
	return shown;
}

static void write_registers(struct buffer *out, const char *arch,
			    const struct sampled_registers *registers)
{
	size_t index = 0;

	if (!registers->abi)
		return;
	buffer_format(out, " ABI:%" PRIu64 " ", registers->abi);
	for (unsigned number = 0; number < MAX_SAMPLED_REGISTERS; number++)
		if (registers->mask >> number & 1)
			buffer_format(out, "%5s:0x%" PRIx64 " ", register_name(arch, number).text,
				      registers->values[index++]);
}

static void write_page_size(struct buffer *out, uint64_t size)
{
	static const char units[] = "BKMG";
	size_t unit = 0;

	if (!size) {
		buffer_text(out, " N/A");
		return;
	}
	for (; size >= KIB && units[unit + 1]; size /= KIB)
		unit++;
	buffer_char(out, ' ');
	buffer_decimal(out, size);
	buffer_char(out, units[unit]);
}

void script_machine_state(struct buffer *out, const struct trace *trace, uint32_t fields,
			  const struct record_detail *detail)
{
	const char *arch = trace_string(trace, trace->info.arch) ?: "";

	if (fields & SCRIPT_IREGS)
		write_registers(out, arch, &detail->interrupt_registers);
	if (fields & SCRIPT_UREGS)
		write_registers(out, arch, &detail->user_registers);
	if (fields & SCRIPT_PHYS_ADDR)
		script_address(out, detail->physical);
	if (fields & SCRIPT_DATA_PAGE_SIZE)
		write_page_size(out, detail->data_page_size);
	if (fields & SCRIPT_CODE_PAGE_SIZE)
		write_page_size(out, detail->code_page_size);
}

void script_tracepoint(struct buffer *out, struct trace *trace, const struct fault *fault,
		       const struct record_detail *detail)
{
	string_id function = 0;

	if (detail->traced_in_kernel) {
		struct site site = { .offset = detail->traced_ip,
				     .object = catalog_site(&trace->catalog, fault->site)->object };

		function =
			names_code(trace->names, catalog_add_site(&trace->catalog, &site)).function;
	}
	buffer_text(out, "address=");
	buffer_hex(out, fault->address);
	buffer_text(out, " ip=");
	if (function)
		text_printable(out, trace_string(trace, function));
	else
		buffer_hex(out, detail->traced_ip);
	buffer_text(out, " error_code=");
	buffer_hex(out, detail->error_code);
}

void script_misc(struct buffer *out, const struct record_detail *detail)
{
	enum { WIDTH = 6 };
	static const char *const modes[] = { "", "K", "U", "H", "G", "g", "", "" };
	size_t start = out->size;

	buffer_text(out, modes[detail->misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	if (detail->record_type != PERF_RECORD_SAMPLE && detail->misc & PERF_RECORD_MISC_MMAP_DATA)
		buffer_char(out, 'M');
	buffer_repeat(out, ' ', WIDTH - (out->size - start));
}

void script_time_of_day(struct buffer *out, const struct trace *trace, uint64_t time_ns,
			bool nanoseconds)
{
	uint64_t wall_ns = time_ns + (trace->samples.epoch_offset_ns
					      ?: trace->info.wall_clock_ns - trace->info.start_ns);
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	char date[64] = "";
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		strftime(date, sizeof(date), "%Y-%m-%d %H:%M:%S.", &parts);
	buffer_text(out, date);
	buffer_padded(out, wall_ns % NS_PER_S / (nanoseconds ? 1 : NS_PER_US), nanoseconds ? 9 : 6,
		      '0');
	buffer_char(out, ' ');
}

static void write_identity(struct buffer *out, const struct file_identity *identity)
{
	if (!identity->build_id_size) {
		buffer_format(out, " %02" PRIx32 ":%02" PRIx32 " %" PRIu64 " %" PRIu64,
			      identity->device_major, identity->device_minor, identity->inode,
			      identity->generation);
		return;
	}
	buffer_text(out, " <");
	for (size_t i = 0; i < MIN(identity->build_id_size, MAX_BUILD_ID); i++)
		buffer_format(out, "%02x", identity->build_id[i]);
	buffer_char(out, '>');
}

void script_mapping(struct buffer *out, const struct record_detail *detail)
{
	const struct map_event *map = &detail->sideband.map;
	bool is_second_form = detail->record_type == PERF_RECORD_MMAP2;

	buffer_format(out,
		      "PERF_RECORD_MMAP%s %" PRId32 "/%" PRId32 ": [%#" PRIx64 "(%#" PRIx64
		      ") @ %#" PRIx64,
		      is_second_form ? "2" : "", detail->sideband.pid, detail->sideband.tid,
		      map->start, map->end - map->start, map->file_offset);
	if (is_second_form) {
		write_identity(out, &map->identity);
		buffer_format(out, "]: %c%c%c%c ", map->flags & MAPPING_READ ? 'r' : '-',
			      map->flags & MAPPING_WRITE ? 'w' : '-',
			      map->flags & MAPPING_EXEC ? 'x' : '-',
			      map->flags & MAPPING_SHARED ? 's' : 'p');
	} else {
		buffer_text(out, map->flags & MAPPING_EXEC ? "]: x " : "]: r ");
	}
	text_printable(out, map->path);
	buffer_char(out, '\n');
}
