/* Finds out who said EPERM to the loading of a BPF program. */
#pragma once

#include "base/error.h"

NEW_ERROR struct error *bpf_denial_explain(void);
