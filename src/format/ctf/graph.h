/* A babeltrace graph with a port for each stream, so that damage in one doesn't end the others. */
#pragma once

#include "format/ctf/find.h"
#include "format/ctf/library.h"

struct ctf_port {
	bt_message_iterator *iterator;
	bt_message_array_const batch;
	uint64_t count;
	uint64_t next;
	bool has_ended;
	bool has_failed;
};

struct ctf_graph {
	bt_graph *graph;
	VECTOR(struct ctf_port) ports;
	struct ctf_port *wanted;
};

/* The folders are parts of one trace. Close the graph whatever this returns, and don't move it. */
bool ctf_graph_open(struct ctf_graph *graph, const bt_component_class_source *reader,
		    uint64_t protocol, const path_list *folders);
void ctf_graph_close(struct ctf_graph *graph);
/* The port's next message, which the caller releases, or NULL at its end. */
const bt_message *ctf_graph_pull(struct ctf_graph *graph, struct ctf_port *port);
