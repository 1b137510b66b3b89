#include "format/ctf/metadata.h"

#include "base/text.h"

#include <inttypes.h>

static const char types[] =
	"typealias integer { size = 8; align = 8; signed = false; } := uint8_t;\n"
	"typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
	"typealias integer { size = 32; align = 8; signed = true; } := int32_t;\n"
	"typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"
	"typealias integer { size = 8; align = 8; signed = false; base = 16; } := hex8_t;\n"
	"typealias integer { size = 16; align = 8; signed = false; base = 16; } := hex16_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; base = 16; } := hex64_t;\n\n";

static const char stream[] =
	"typealias integer {\n"
	"\tsize = 64; align = 8; signed = false; map = clock.monotonic.value;\n"
	"} := timestamp_t;\n\n"
	"stream {\n"
	"\tid = 0;\n"
	"\tpacket.context := struct {\n"
	"\t\ttimestamp_t timestamp_begin;\n"
	"\t\ttimestamp_t timestamp_end;\n"
	"\t\tuint64_t content_size;\n"
	"\t\tuint64_t packet_size;\n"
	"\t\tuint64_t packet_seq_num;\n"
	"\t\tuint64_t events_discarded;\n"
	"\t\tint32_t cpu_id;\n"
	"\t};\n"
	"\tevent.header := struct { uint8_t id; timestamp_t timestamp; };\n"
	"\tevent.context := struct { int32_t _pid; int32_t _tid; string _procname; };\n"
	"};\n";

/* In the order in which writer.c writes them. */
static const char payload[] = "\t\thex64_t _address;\n"
			      "\t\thex64_t _ip;\n"
			      "\t\thex8_t _error_code;\n"
			      "\t\thex8_t _error_code_known;\n"
			      "\t\tint64_t _duration_ns;\n"
			      "\t\tint64_t _blocked_ns;\n"
			      "\t\tuint32_t _weight;\n"
			      "\t\tstring _type;\n"
			      "\t\tstring _kind;\n"
			      "\t\tstring _access;\n"
			      "\t\tstring _object;\n"
			      "\t\tstring _function;\n"
			      "\t\tstring _region;\n"
			      "\t\tstring _variable;\n"
			      "\t\tint64_t _page_size;\n"
			      "\t\thex16_t _evidence;\n"
			      "\t\thex64_t _who_and_where;\n"
			      "\t\thex64_t _code_and_stack;\n"
			      "\t\tstring _cause;\n"
			      "\t\tstring _holder;\n"
			      "\t\tstring _holder_call;\n"
			      "\t\tint64_t _runqueue_ns;\n"
			      "\t\tint64_t _throttled_ns;\n"
			      "\t\tuint64_t _seen_runqueue_ns;\n"
			      "\t\tuint64_t _seen_throttled_ns;\n"
			      "\t\tuint64_t _wait_ns;\n"
			      "\t\tuint64_t _work_ns;\n"
			      "\t\tuint64_t _lesser_ns;\n"
			      "\t\thex8_t _watched;\n"
			      "\t\tuint8_t _work;\n"
			      "\t\tuint32_t _waited_in;\n"
			      "\t\thex64_t _holder_and_call;\n"
			      "\t\tstring _caller;\n"
			      "\t\tstring _caller_source;\n"
			      "\t\tstring _allocated_in;\n"
			      "\t\tstring _allocated_source;\n"
			      "\t\tint64_t _allocation_size;\n"
			      "\t\thex64_t _frames_and_allocation;\n";

static void write_setting(struct buffer *out, const char *name, const char *value)
{
	AUTO_BUFFER printable = { 0 };

	if (!value)
		return;
	text_printable(&printable, value);
	buffer_format(out, "\t%s = \"", name);
	for (const char *c = buffer_string(&printable); *c; c++) {
		if (*c == '"' || *c == '\\')
			buffer_char(out, '\\');
		buffer_char(out, *c);
	}
	buffer_text(out, "\";\n");
}

static void write_trace(struct buffer *out, const uint8_t *uuid)
{
	buffer_format(out, "trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = %s;\n\tuuid = \"",
		      HOST_IS_BIG_ENDIAN ? "be" : "le");
	for (size_t i = 0; i < CTF_UUID_SIZE; i++)
		buffer_format(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
	buffer_text(out, "\";\n"
			 "\tpacket.header := struct {\n"
			 "\t\tuint32_t magic;\n"
			 "\t\tuint8_t uuid[16];\n"
			 "\t\tuint32_t stream_id;\n"
			 "\t\tuint64_t stream_instance_id;\n"
			 "\t};\n};\n\n");
}

static void write_environment(struct buffer *out, const struct trace *trace, const char *more)
{
	buffer_text(out, "env {\n");
	write_setting(out, "hostname", trace_string(trace, trace->info.host));
	write_setting(out, "domain", "kernel");
	write_setting(out, "sysname", "Linux");
	write_setting(out, "kernel_release", trace_string(trace, trace->info.kernel));
	/* Viewers choose how to read a kernel trace by these three. */
	write_setting(out, "tracer_name", "lttng-modules");
	buffer_text(out, "\ttracer_major = 2;\n\ttracer_minor = 13;\n");
	write_setting(out, "exporter", "pgflt " PGFLT_VERSION);
	buffer_format(out, "%s};\n\n", more);
}

bool ctf_clock_offset(const struct trace *trace, int64_t *offset_ns)
{
	const struct trace_info *info = &trace->info;

	*offset_ns = info->wall_clock_ns ? (int64_t)(info->wall_clock_ns - info->start_ns) : 0;
	return info->wall_clock_ns;
}

static void write_clock(struct buffer *out, const struct trace *trace)
{
	const int64_t second = (int64_t)NS_PER_S;
	int64_t offset_ns;
	bool is_absolute = ctf_clock_offset(trace, &offset_ns);
	int64_t rest_ns = (offset_ns % second + second) % second;

	buffer_format(out,
		      "clock {\n\tname = \"monotonic\";\n\tfreq = 1000000000;\n"
		      "\toffset_s = %" PRId64 ";\n\toffset = %" PRId64
		      ";\n\tabsolute = %s;\n};\n\n",
		      offset_ns / second - (offset_ns % second < 0), rest_ns,
		      is_absolute ? "true" : "false");
}

void ctf_metadata_write(struct buffer *out, const struct trace *trace,
			const struct ctf_folder *folder, bool lttng_names, const char *environment)
{
	buffer_format(out, "/* CTF 1.8 */\n/* Page faults, from pgflt. */\n\n%s", types);
	write_trace(out, folder->uuid);
	write_environment(out, trace, environment);
	write_clock(out, trace);
	buffer_text(out, stream);
	for (int mode = 0; mode < MODES; mode++) {
		const char *name = fault_mode_names[mode];

		buffer_format(out,
			      "\nevent {\n\tname = \"%spage_fault%s%s\";\n\tid = %d;\n"
			      "\tstream_id = 0;\n\tfields := struct {\n%s\t};\n};\n",
			      lttng_names && name ? "x86_exceptions_" : "", name ? "_" : "",
			      name ?: "", mode, payload);
	}
}
