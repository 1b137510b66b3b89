/* Code that every program runs, and that is nearly always without symbols or DWARF. */
#pragma once

#include "trace/trace.h"

/* The loader, the vDSO, and the C and C++ libraries. */
bool object_is_runtime(const struct trace *trace, object_id object);
bool object_is_loader(const struct trace *trace, object_id object);
/* What the toolchain links into every object, such as _start and PLT stubs. */
bool site_is_glue(struct trace *trace, site_id site);
