/* libbabeltrace2, which is loaded on first use because it brings in glib. */
#pragma once

#include "base/library.h"

#include <babeltrace2/babeltrace.h>
#include <stdbool.h>

/* clang-format off */
#define BABELTRACE_FUNCTIONS(each) \
	each(bt_clock_class_get_frequency) \
	each(bt_clock_class_get_offset) \
	each(bt_clock_class_origin_is_unix_epoch) \
	each(bt_clock_snapshot_get_ns_from_origin) \
	each(bt_component_class_sink_create) \
	each(bt_component_class_sink_put_ref) \
	each(bt_component_class_sink_set_graph_is_configured_method) \
	each(bt_component_class_sink_set_initialize_method) \
	each(bt_component_sink_borrow_input_port_by_index_const) \
	each(bt_component_source_borrow_output_port_by_index_const) \
	each(bt_component_source_get_output_port_count) \
	each(bt_current_thread_clear_error) \
	each(bt_current_thread_take_error) \
	each(bt_error_borrow_cause_by_index) \
	each(bt_error_cause_get_message) \
	each(bt_error_get_cause_count) \
	each(bt_error_release) \
	each(bt_event_borrow_class_const) \
	each(bt_event_borrow_common_context_field_const) \
	each(bt_event_borrow_payload_field_const) \
	each(bt_event_class_borrow_payload_field_class_const) \
	each(bt_event_class_borrow_stream_class_const) \
	each(bt_event_class_get_name) \
	each(bt_field_class_get_type) \
	each(bt_field_class_structure_borrow_member_by_index_const) \
	each(bt_field_class_structure_get_member_count) \
	each(bt_field_class_structure_member_borrow_field_class_const) \
	each(bt_field_class_structure_member_get_name) \
	each(bt_field_get_class_type) \
	each(bt_field_integer_signed_get_value) \
	each(bt_field_integer_unsigned_get_value) \
	each(bt_field_string_get_length) \
	each(bt_field_string_get_value) \
	each(bt_field_structure_borrow_member_field_by_index_const) \
	each(bt_field_structure_borrow_member_field_by_name_const) \
	each(bt_get_maximal_mip_version) \
	each(bt_graph_add_sink_component_with_initialize_method_data) \
	each(bt_graph_add_source_component) \
	each(bt_graph_connect_ports) \
	each(bt_graph_create) \
	each(bt_graph_put_ref) \
	each(bt_graph_run_once) \
	each(bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const) \
	each(bt_message_discarded_events_get_count) \
	each(bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const) \
	each(bt_message_event_borrow_default_clock_snapshot_const) \
	each(bt_message_event_borrow_event_const) \
	each(bt_message_get_type) \
	each(bt_message_iterator_create_from_sink_component) \
	each(bt_message_iterator_next) \
	each(bt_message_iterator_put_ref) \
	each(bt_message_packet_beginning_borrow_packet_const) \
	each(bt_message_put_ref) \
	each(bt_message_stream_beginning_borrow_stream_const) \
	each(bt_packet_borrow_context_field_const) \
	each(bt_plugin_borrow_source_component_class_by_name_const) \
	each(bt_plugin_find) \
	each(bt_plugin_put_ref) \
	each(bt_self_component_get_data) \
	each(bt_self_component_set_data) \
	each(bt_self_component_sink_add_input_port) \
	each(bt_self_component_sink_borrow_input_port_by_index) \
	each(bt_stream_borrow_class_const) \
	each(bt_stream_borrow_trace_const) \
	each(bt_stream_class_borrow_default_clock_class_const) \
	each(bt_stream_class_borrow_event_common_context_field_class_const) \
	each(bt_stream_class_discarded_events_have_default_clock_snapshots) \
	each(bt_stream_class_discarded_packets_have_default_clock_snapshots) \
	each(bt_trace_borrow_environment_entry_by_index_const) \
	each(bt_trace_get_environment_entry_count) \
	each(bt_value_array_append_string_element) \
	each(bt_value_get_type) \
	each(bt_value_integer_signed_get) \
	each(bt_value_map_create) \
	each(bt_value_map_insert_empty_array_entry) \
	each(bt_value_put_ref) \
	each(bt_value_string_get) \
	each(bt_version_get_major) \
	each(bt_version_get_minor)
/* clang-format on */

extern struct babeltrace {
	BABELTRACE_FUNCTIONS(LIBRARY_POINTER)
} bt;

/* Gives the component that reads CTF from files, and the plugin to release afterwards. */
MUST_CHECK struct error *ctf_library_load(const bt_plugin **plugin,
					  const bt_component_class_source **reader);
/* Gives the version of the library's protocol between components that reads this metadata. */
MUST_CHECK struct error *ctf_library_choose_protocol(const char *metadata, const char *path,
						     uint64_t *version);
/* Takes the library's last failure. */
NEW_ERROR struct error *ctf_library_error(const char *path);
