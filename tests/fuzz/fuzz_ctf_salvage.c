/* A CTF stream. The copy that is salvaged from it must need no salvage itself. */
#include "format/ctf/salvage.h"
#include "fuzz.h"

bool fuzz_input(struct reader input)
{
	static const char metadata[] = "uint32_t stream_id; uint64_t stream_instance_id;";
	struct trace *trace = fuzz_trace();
	struct ctf_salvage salvage = { 0 };
	path_list folders = { 0 };

	fuzz_write("metadata", reader_over(metadata, strlen(metadata)));
	fuzz_write("stream", input);
	VECTOR_PUSH(&folders, string_copy("."));

	bool salvaged = ctf_needs_salvage(metadata, &folders) &&
			ctf_salvage(&salvage, &folders, &trace->gaps);

	FUZZ_ASSERT(!salvaged || !ctf_needs_salvage(metadata, &salvage.folders));
	ctf_salvage_remove(&salvage);
	path_list_free(&folders);
	fuzz_trace_destroy(trace);
	return salvaged;
}
