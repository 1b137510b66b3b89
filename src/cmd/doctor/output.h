/* What `doctor` says of this machine. */
#pragma once

#include "base/stream.h"
#include "cmd/doctor/checks.h"

void checks_write_text(struct stream *output, const struct checks *checks);
void checks_write_json(struct buffer *out, const struct checks *checks);
