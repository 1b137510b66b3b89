#if HAVE_CTF

#include "format/ctf/graph.h"

static struct ctf_graph *graph_of(bt_self_component_sink *sink)
{
	return bt.bt_self_component_get_data(bt_self_component_sink_as_self_component(sink));
}

static bt_component_class_initialize_method_status
add_ports(bt_self_component_sink *sink, bt_self_component_sink_configuration *configuration,
	  const bt_value *parameters, void *context)
{
	const struct ctf_graph *graph = context;

	bt.bt_self_component_set_data(bt_self_component_sink_as_self_component(sink), context);
	for (size_t i = 0; i < graph->ports.count; i++) {
		AUTO_FREE char *name = string_format("in%zu", i);

		if (bt.bt_self_component_sink_add_input_port(sink, name, NULL, NULL))
			return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}
	return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

static bt_component_class_sink_graph_is_configured_method_status
add_iterators(bt_self_component_sink *sink)
{
	struct ctf_graph *graph = graph_of(sink);

	for (size_t i = 0; i < graph->ports.count; i++)
		if (bt.bt_message_iterator_create_from_sink_component(
			    sink, bt.bt_self_component_sink_borrow_input_port_by_index(sink, i),
			    &graph->ports.items[i].iterator))
			return BT_COMPONENT_CLASS_SINK_GRAPH_IS_CONFIGURED_METHOD_STATUS_ERROR;
	return BT_COMPONENT_CLASS_SINK_GRAPH_IS_CONFIGURED_METHOD_STATUS_OK;
}

static bt_component_class_sink_consume_method_status refill(bt_self_component_sink *sink)
{
	struct ctf_port *port = graph_of(sink)->wanted;

	if (!port)
		return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_OK;

	bt_message_iterator_next_status status =
		bt.bt_message_iterator_next(port->iterator, &port->batch, &port->count);

	/* The messages before a failure come as a success, with the error left set. */
	const bt_error *failure = bt.bt_current_thread_take_error();

	port->next = 0;
	if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
		port->count = 0;
	port->has_failed = failure || status < 0;
	port->has_ended = port->has_failed || !port->count;
	if (failure)
		bt.bt_error_release(failure);
	return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_OK;
}

static const bt_component_source *
add_source(bt_graph *graph, const bt_component_class_source *reader, const path_list *folders)
{
	const bt_component_source *source = NULL;
	bt_value *parameters = bt.bt_value_map_create();
	bt_value *inputs;

	bt.bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs);
	VECTOR_EACH(folder, folders)
		bt.bt_value_array_append_string_element(inputs, *folder);
	bt.bt_graph_add_source_component(graph, reader, "files", parameters, BT_LOGGING_LEVEL_NONE,
					 &source);
	bt.bt_value_put_ref(parameters);
	return source;
}

static const bt_component_sink *add_sink(struct ctf_graph *graph)
{
	bt_component_class_sink *class = bt.bt_component_class_sink_create("pgflt", refill);
	const bt_component_sink *sink = NULL;

	bt.bt_component_class_sink_set_initialize_method(class, add_ports);
	bt.bt_component_class_sink_set_graph_is_configured_method(class, add_iterators);
	bt.bt_graph_add_sink_component_with_initialize_method_data(
		graph->graph, class, "pgflt", NULL, graph, BT_LOGGING_LEVEL_NONE, &sink);
	bt.bt_component_class_sink_put_ref(class);
	return sink;
}

bool ctf_graph_open(struct ctf_graph *graph, const bt_component_class_source *reader,
		    uint64_t protocol, const path_list *folders)
{
	graph->graph = bt.bt_graph_create(protocol);

	const bt_component_source *source = add_source(graph->graph, reader, folders);

	if (!source)
		return false;
	for (uint64_t i = bt.bt_component_source_get_output_port_count(source); i; i--)
		VECTOR_PUSH(&graph->ports, (struct ctf_port){ 0 });

	const bt_component_sink *sink = add_sink(graph);

	for (size_t i = 0; sink && i < graph->ports.count; i++)
		if (bt.bt_graph_connect_ports(
			    graph->graph,
			    bt.bt_component_source_borrow_output_port_by_index_const(source, i),
			    bt.bt_component_sink_borrow_input_port_by_index_const(sink, i), NULL))
			return false;
	return sink && bt.bt_graph_run_once(graph->graph) == BT_GRAPH_RUN_ONCE_STATUS_OK;
}

static void drop_batch(struct ctf_port *port)
{
	while (port->next < port->count)
		bt.bt_message_put_ref(port->batch[port->next++]);
}

void ctf_graph_close(struct ctf_graph *graph)
{
	if (!graph->graph)
		return;
	VECTOR_EACH(port, &graph->ports) {
		drop_batch(port);
		bt.bt_message_iterator_put_ref(port->iterator);
	}
	bt.bt_graph_put_ref(graph->graph);
	VECTOR_FREE(&graph->ports);
	*graph = (struct ctf_graph){ 0 };
}

const bt_message *ctf_graph_pull(struct ctf_graph *graph, struct ctf_port *port)
{
	if (port->next == port->count && !port->has_ended) {
		graph->wanted = port;
		bt.bt_graph_run_once(graph->graph);
	}
	return port->next < port->count ? port->batch[port->next++] : NULL;
}

#endif
