/* Why a trace has no page faults, and how to get them. */
#pragma once

#include "format/ctf/reader.h"

/* `architecture` is NULL where the trace doesn't show it. */
NEW_ERROR struct error *ctf_explain_no_faults(const struct ctf_description *description,
					      const char *architecture, const char *path);
