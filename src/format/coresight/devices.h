/* The cores and trace units that a snapshot lists. */
#pragma once

#include "format/coresight/decoder.h"
#include "format/coresight/ini.h"
#include "format/input.h"

struct snapshot_unit {
	struct trace_unit unit;
	char *name;
	bool has_buffer;
};

typedef VECTOR(struct snapshot_unit) snapshot_units;

/* Reads the files in the [device_list] of `snapshot`, and adds the cores' dumps to the image. */
MUST_CHECK struct error *coresight_read_devices(const struct input *input,
						const struct ini *snapshot, snapshot_units *units,
						struct coresight_image *image);
