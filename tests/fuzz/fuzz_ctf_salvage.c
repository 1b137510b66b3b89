/* A trace's metadata, then a stream. The copy that is salvaged must need no salvage itself. */
#include "format/ctf/salvage.h"
#include "fuzz.h"

bool fuzz_input(struct reader input)
{
	struct trace *trace = fuzz_trace();
	struct ctf_copy copy = { 0 };
	path_list folders = { 0 };
	AUTO_BUFFER text = { 0 };

	fuzz_write("metadata", fuzz_part(&input, NEXT_PART));
	fuzz_write("stream", input);
	VECTOR_PUSH(&folders, string_copy("."));
	error_free(ctf_read_metadata(".", &text));

	const char *metadata = buffer_string(&text);
	struct ctf_packet_layout layout = ctf_packet_layout(metadata);
	bool salvaged = ctf_needs_salvage(&layout, &folders) &&
			ctf_salvage(&copy, &layout, &folders, &trace->gaps);

	FUZZ_ASSERT(!salvaged || !ctf_needs_salvage(&layout, &copy.folders));
	ctf_is_kernel_trace(metadata);
	ctf_is_same_trace(metadata, metadata);
	ctf_copy_remove(&copy);
	path_list_free(&folders);
	fuzz_trace_destroy(trace);
	return salvaged;
}
