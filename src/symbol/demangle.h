#pragma once

#include "base/string_pool.h"

/* Interns a symbol as people write it: C++ without its parameters, Rust without its hash. */
string_id demangle(struct strings *strings, const char *symbol);
/* Keeps a C++ name's ".cold" or ".part.0", since an offset counts from that piece's start. */
string_id demangle_with_part(struct strings *strings, const char *symbol);
