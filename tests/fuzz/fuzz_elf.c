/* An ELF file: its program headers, notes, sections, symbols, PLT stubs, DWARF and Go's table. */
#include "base/file.h"
#include "fuzz.h"

#include <fcntl.h>

bool fuzz_input(struct reader input)
{
	enum { STEP = 64 };
	struct trace *trace = fuzz_trace();
	struct catalog *catalog = &trace->catalog;
	struct object file = { .type = OBJECT_FILE,
			       .path = catalog_add_string(catalog, "/program") };
	object_id object = catalog_add_object(catalog, &file);
	mapping_id mapping = catalog_add_mapping(
		catalog,
		&(struct mapping){ .end = input.left, .object = object, .flags = MAPPING_LOADED });
	bool named = false;

	fuzz_write("program", input);
	for (uint64_t offset = 0; offset < input.left; offset += STEP) {
		site_id site = catalog_add_site(
			catalog, &(struct site){ .offset = offset, .object = object });

		named |= names_code(trace->names, site).function != 0;
		named |= names_source(trace->names, site).count > 0;
		names_data(trace->names, mapping, offset);
	}
	fuzz_trace_destroy(trace);

	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, "program");

	free(layout_read_loader(fd));
	layout_file_end(fd, 0);
	return named || !HAVE_ELF;
}
