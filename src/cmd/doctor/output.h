/* What `doctor` says of this machine. */
#pragma once

#include "base/stream.h"
#include "cmd/doctor/checks.h"

void checkup_write_text(struct stream *output, const struct checkup *checkup);
void checkup_write_json(struct buffer *out, const struct checkup *checkup);
