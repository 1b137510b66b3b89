#if HAVE_CTF

#include "format/ctf/fields.h"

#include "base/text.h"

enum { MAX_CPUS = 1 << 16 };

#define CTF_FIELD_NAME(id, name) name,
static const char *const field_names[] = { CTF_FIELDS(CTF_FIELD_NAME) };

static enum ctf_value value_of(bt_field_class_type type)
{
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER))
		return CTF_UNSIGNED;
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
		return CTF_SIGNED;
	return type == BT_FIELD_CLASS_TYPE_STRING ? CTF_STRING : CTF_ABSENT;
}

static void find_slots(struct ctf_class *class, const bt_field_class *structure, bool is_context)
{
	uint64_t count = structure ? bt.bt_field_class_structure_get_member_count(structure) : 0;
	size_t numbers = 0;

	for (uint32_t index = 0; index < count; index++) {
		const bt_field_class_structure_member *member =
			bt.bt_field_class_structure_borrow_member_by_index_const(structure, index);
		const char *name = bt.bt_field_class_structure_member_get_name(member);
		struct ctf_slot slot = {
			value_of(bt.bt_field_class_get_type(
				bt.bt_field_class_structure_member_borrow_field_class_const(
					member))),
			index
		};

		for (int field = 0; field < CTF_FIELD_COUNT; field++)
			if ((field <= CTF_LAST_CONTEXT) == is_context &&
			    text_equal(name, field_names[field]))
				class->slots[field] = slot;
		if (!is_context && numbers < CTF_MAX_NUMBERS &&
		    (slot.value == CTF_SIGNED || slot.value == CTF_UNSIGNED)) {
			buffer_format(&class->number_names, "%s%s", numbers ? "," : "", name);
			class->numbers[numbers++] = slot;
		}
	}
}

struct ctf_class *ctf_class_create(const bt_event_class *from)
{
	struct ctf_class *class = NEW(struct ctf_class);

	class->name = string_copy(bt.bt_event_class_get_name(from) ?: "");
	find_slots(class,
		   bt.bt_stream_class_borrow_event_common_context_field_class_const(
			   bt.bt_event_class_borrow_stream_class_const(from)),
		   true);
	find_slots(class, bt.bt_event_class_borrow_payload_field_class_const(from), false);
	return class;
}

void ctf_class_destroy(struct ctf_class *class)
{
	free(class->name);
	buffer_free(&class->number_names);
	free(class);
}

static uint64_t number_in(const bt_field *field, enum ctf_value value)
{
	return value == CTF_UNSIGNED ? bt.bt_field_integer_unsigned_get_value(field)
				     : (uint64_t)bt.bt_field_integer_signed_get_value(field);
}

int32_t ctf_packet_cpu(const bt_packet *packet)
{
	const bt_field *context = bt.bt_packet_borrow_context_field_const(packet);
	const bt_field *field =
		context ? bt.bt_field_structure_borrow_member_field_by_name_const(context, "cpu_id")
			: NULL;
	enum ctf_value value = field ? value_of(bt.bt_field_get_class_type(field)) : CTF_ABSENT;
	uint64_t cpu =
		value == CTF_SIGNED || value == CTF_UNSIGNED ? number_in(field, value) : MAX_CPUS;

	return cpu < MAX_CPUS ? (int32_t)cpu : NO_CPU;
}

static const bt_field *field_of(const struct ctf_event *event, enum ctf_field field)
{
	return bt.bt_field_structure_borrow_member_field_by_index_const(
		field <= CTF_LAST_CONTEXT ? event->context : event->payload,
		event->class->slots[field].index);
}

uint64_t ctf_number(const struct ctf_event *event, enum ctf_field field, uint64_t otherwise)
{
	enum ctf_value value = event->class->slots[field].value;

	return value == CTF_SIGNED || value == CTF_UNSIGNED
		       ? number_in(field_of(event, field), value)
		       : otherwise;
}

const char *ctf_text(const struct ctf_event *event, enum ctf_field field)
{
	if (event->class->slots[field].value != CTF_STRING)
		return NULL;

	const bt_field *string = field_of(event, field);

	/* For an empty string, babeltrace 2.0 gives the text of an earlier event's. */
	return bt.bt_field_string_get_length(string) ? bt.bt_field_string_get_value(string) : "";
}

int32_t ctf_id(const struct ctf_event *event, enum ctf_field field)
{
	uint64_t id = ctf_number(event, field, UINT64_MAX);

	return id <= INT32_MAX ? (int32_t)id : NO_PID;
}

void ctf_numbers(const struct ctf_event *event, uint64_t numbers[CTF_MAX_NUMBERS])
{
	for (size_t i = 0; i < CTF_MAX_NUMBERS; i++) {
		struct ctf_slot slot = event->class->numbers[i];

		numbers[i] =
			slot.value == CTF_ABSENT
				? 0
				: number_in(
					  bt.bt_field_structure_borrow_member_field_by_index_const(
						  event->payload, slot.index),
					  slot.value);
	}
}

const struct ctf_setting *ctf_setting(const struct ctf_description *description, const char *name)
{
	VECTOR_EACH(setting, &description->environment)
		if (text_equal(setting->name, name))
			return setting;
	return NULL;
}

const char *ctf_setting_text(const struct ctf_description *description, const char *name)
{
	const struct ctf_setting *setting = ctf_setting(description, name);

	return setting ? setting->text : NULL;
}

#endif
