/* Finds where an event's fields are once for each class, since asking by name is slow. */
#pragma once

#include "format/ctf/library.h"
#include "format/ctf/reader.h"

struct ctf_class *ctf_class_create(const bt_event_class *from);
void ctf_class_destroy(struct ctf_class *class);
/* NO_CPU where the packet doesn't say. */
int32_t ctf_packet_cpu(const bt_packet *packet);
