/* What the fuzz targets share. Each fuzz_NAME.c defines fuzz_input, and seeds.py its seeds. */
#pragma once

#include "base/reader.h"
#include "symbol/names.h"

/* Whether pgflt accepted the input. It runs in an empty folder, which is emptied again after. */
bool fuzz_input(struct reader input);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* An input of several parts has this between them: unlike a length, it survives an insertion. */
#define NEXT_PART "\n--\n"

/* The bytes before the next `separator`, or all that is left. */
struct reader fuzz_part(struct reader *input, const char *separator);
void fuzz_write(const char *name, struct reader contents);
/* Runs pgflt with these words, in this process. False where it fails. */
bool fuzz_run(const char *command_line);
/* Runs one of the commands that read a saved input on `path`. */
bool fuzz_run_reader(uint8_t choice, const char *path);
/* A trace whose files are looked for in the target's folder. */
struct trace *fuzz_trace(void);
void fuzz_trace_destroy(struct trace *trace);
/* Frees the error. */
bool fuzz_succeeded(struct error *error);

#define FUZZ_ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
