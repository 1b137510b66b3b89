/* The files of perf and simpleperf: plain, piped, compressed, or a folder. */
#pragma once

#include "format/input.h"

extern const struct input_format perf_data_format;
