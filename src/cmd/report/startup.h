/* The start-up view: what each file and section cost, and which functions waited. */
#pragma once

#include "query/file_use.h"

struct startup_figures {
	uint64_t size; /* These two may be UNMEASURED. */
	uint64_t read;
	uint64_t touched;
	struct waiting waiting;
};

struct startup_section {
	string_id name;
	struct startup_figures figures;
};

struct startup_file {
	object_id object;
	uint64_t first_ns; /* Since the trace began. */
	struct startup_figures figures;
	VECTOR(struct startup_section) sections; /* In the file's order. */
};

struct startup_function {
	string_id object;
	string_id function;
	struct waiting waiting;
};

struct startup {
	VECTOR(struct startup_file) files; /* In the order in which they were first needed. */
	VECTOR(struct startup_function) functions; /* The longest wait first. */
};

struct startup startup_summarise(struct file_use *use);
void startup_free(struct startup *startup);
