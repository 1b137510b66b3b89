/* For a launched command: --cold, --every-page, and the state of its files at the end. */
#pragma once

#include "live/session/session.h"

/* The command has been forked, and no thread has been started yet. */
MUST_CHECK struct error *cold_start_add(struct session *session);
