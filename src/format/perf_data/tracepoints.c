/* perf saves the tracefs `format` file of each tracepoint that it records. */
#include "format/perf_data/header.h"

#include "base/text.h"

/* What follows the first `marker` in `text`, up to the end of its line. */
static struct reader after(struct reader text, const char *marker)
{
	const uint8_t *found =
		text.left ? memmem(text.next, text.left, marker, strlen(marker)) : NULL;

	reader_skip(&text, found ? (size_t)(found - text.next) + strlen(marker) : UINT64_MAX);
	return reader_until(&text, '\n');
}

static bool find_field(struct reader format, const char *marker, struct traced_field *field)
{
	struct reader line = after(format, marker);
	struct reader offset = after(line, "offset:");
	struct reader size = after(line, "size:");

	field->offset = (uint16_t)reader_digits(&offset, 10);
	field->size = (uint16_t)reader_digits(&size, 10);
	return !offset.failed &&
	       (field->size == sizeof(uint32_t) || field->size == sizeof(uint64_t));
}

static struct fault_tracepoint fault_tracepoint_of(const char *name, struct reader format)
{
	struct fault_tracepoint tracepoint = { MODE_UNKNOWN };

	if (!find_field(format, " address;", &tracepoint.address) ||
	    !find_field(format, " ip;", &tracepoint.ip) ||
	    !find_field(format, " error_code;", &tracepoint.error_code))
		return tracepoint;
	if (text_equal(name, "exceptions:page_fault_user"))
		tracepoint.mode = MODE_USER;
	else if (text_equal(name, "exceptions:page_fault_kernel"))
		tracepoint.mode = MODE_KERNEL;
	return tracepoint;
}

static void read_format(struct perf_data_header *header, const char *system, struct reader format)
{
	enum { MAX_NAME = 256 };
	struct reader own_name = after(format, "name: ");
	struct reader id_text = after(format, "\nID: ");
	uint64_t id = reader_digits(&id_text, 10);

	if (!own_name.left || id_text.failed)
		return;

	AUTO_FREE char *name = string_format("%s:%.*s", system, (int)MIN(own_name.left, MAX_NAME),
					     (const char *)own_name.next);

	VECTOR_EACH(event, &header->events) {
		if (event->type != PERF_TYPE_TRACEPOINT || event->config != id)
			continue;
		event->name = event->name ?: catalog_add_string(&header->trace->catalog, name);
		event->tracepoint = fault_tracepoint_of(name, format);
	}
}

static void read_system(struct perf_data_header *header, const char *system, struct reader *body)
{
	for (uint32_t formats = reader_u32(body); formats && !body->failed; formats--)
		read_format(header, system, reader_slice(body, reader_u64(body)));
}

void perf_data_read_tracepoints(struct perf_data_header *header, struct reader body)
{
	enum { RING_DESCRIPTIONS = 2 };

	reader_string(&body); /* A magic word and a version. */
	body.swapped = (reader_u8(&body) != 0) != HOST_IS_BIG_ENDIAN;
	reader_u8(&body); /* The size of a long, */
	reader_u32(&body); /* and of a page. */
	for (int i = 0; i < RING_DESCRIPTIONS; i++) {
		reader_string(&body);
		reader_skip(&body, reader_u64(&body));
	}
	read_system(header, "ftrace", &body);
	for (uint32_t systems = reader_u32(&body); systems && !body.failed; systems--)
		read_system(header, reader_string(&body), &body);
}

uint64_t perf_data_traced_value(struct reader *raw, struct traced_field field)
{
	struct reader member = *raw;

	reader_skip(&member, field.offset);

	uint64_t value = field.size == sizeof(uint64_t) ? reader_u64(&member) : reader_u32(&member);

	raw->failed |= member.failed;
	return value;
}
