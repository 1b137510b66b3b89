/* The cores and trace units that a snapshot lists. */
#pragma once

#include "format/coresight/decoder.h"
#include "format/coresight/ini.h"
#include "format/input.h"

struct snapshot_unit {
	struct trace_unit unit;
	char *name;
	string_id buffer; /* The name that trace.ini gives its buffer, or 0. */
	bool has_buffer;
	bool has_filter; /* It traced only some addresses. */
};

typedef VECTOR(struct snapshot_unit) snapshot_units;

/* Reads the files in the [device_list] of `snapshot`, and adds the cores' dumps to the image. */
MUST_CHECK struct error *coresight_read_devices(const struct input *input,
						const struct ini *snapshot, snapshot_units *units,
						struct coresight_image *image);
