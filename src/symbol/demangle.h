#pragma once

#include "base/string_pool.h"

/* Interns a symbol as people write it: C++ without its parameters, Rust without its hash. */
string_id demangle(struct strings *strings, const char *symbol);
