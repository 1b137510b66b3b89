/* A CoreSight snapshot: a folder of .ini files, trace buffers and memory dumps. */
#pragma once

#include "format/input.h"

extern const struct input_format coresight_snapshot_format;
