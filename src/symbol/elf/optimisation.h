/* Tells a program whose standard library wasn't inlined, and so has many frames below its own. */
#pragma once

#include <stdbool.h>

/* For C++ and Rust. It reads only the file's headers and the names of its symbols. */
bool elf_is_unoptimised(int fd);
