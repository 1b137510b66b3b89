#include "symbol/elf/go_table.h"

#include "symbol/elf/go_image.h"
#include "symbol/short_paths.h"

#if HAVE_ELF
enum {
	MAX_NESTING = 256,
	INLINED_INDEX_TABLE = 2, /* Among a function's tables by address. */
	INLINED_CALLS_DATA = 3, /* Among its other data. */
	NO_VALUE = -1,
};

struct go_table {
	struct held_file *file;
	struct go_image image;
	uint64_t function_count;
	uint64_t file_count;
	struct reader names;
	struct reader file_numbers; /* Each package's, to offsets in `files`. */
	struct reader files;
	struct reader values;
	struct reader
		functions; /* Each one's start and its offset in here, and then the last's end. */
	struct short_paths paths;
	bool knows_paths;
};

struct go_function {
	uint64_t start;
	uint64_t end;
	const char *name;
	uint32_t frame_sizes; /* These four are offsets in `values`, or 0. */
	uint32_t files;
	uint32_t lines;
	uint32_t inlined;
	uint32_t first_file_number;
	uint64_t inlined_calls; /* An address, or 0. */
};

static struct reader from_offset(struct reader reader, uint64_t offset)
{
	reader_skip(&reader, offset);
	return reader;
}

/* NULL unless one begins there. */
static const char *text_at(struct reader texts, uint64_t offset)
{
	reader_skip(&texts, offset ? offset - 1 : 0);
	if (offset && reader_u8(&texts))
		return NULL;

	const char *text = reader_string(&texts);

	return *text ? text : NULL;
}

/* Addresses and offsets were whole words before Go 1.18. */
static unsigned field_size(const struct go_table *table)
{
	return table->image.version == GO_1_16 ? table->image.word_size : sizeof(uint32_t);
}

static uint64_t field_at(const struct go_table *table, struct reader fields, uint64_t index)
{
	reader_array(&fields, index, field_size(table));
	return field_size(table) == sizeof(uint64_t) ? reader_u64(&fields) : reader_u32(&fields);
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
	return table->image.code_start + field_at(table, table->functions, 2 * index);
}

static bool read_parts(struct go_table *table)
{
	const struct go_image *image = &table->image;
	struct reader header = from_offset(image->table, sizeof(uint64_t));

	table->function_count = go_word(image, &header);
	table->file_count = go_word(image, &header);
	reader_skip(&header, image->version == GO_1_16 ? 0 : image->word_size);
	table->names = from_offset(image->table, go_word(image, &header));
	table->file_numbers = from_offset(image->table, go_word(image, &header));
	table->files = from_offset(image->table, go_word(image, &header));
	table->values = from_offset(image->table, go_word(image, &header));
	table->functions = from_offset(image->table, go_word(image, &header));
	/* Offsets give no addresses where the linker left gaps between pieces of the code. */
	return table->function_count < table->functions.left / 2 / field_size(table) &&
	       (!image->code_end || image->code_end == start_of(table, table->function_count));
}

struct go_table *go_table_read(struct held_file *file)
{
	struct go_table *table = NEW(struct go_table);

	table->file = file;
	if (go_image_read(held_file_fd(file), &table->image) && read_parts(table))
		return table;
	go_table_destroy(table);
	return NULL;
}

void go_table_destroy(struct go_table *table)
{
	if (!table)
		return;
	go_image_free(&table->image);
	short_paths_free(&table->paths);
	free(table);
}

/* `rest` is at the offsets of the function's tables, which those of its other data follow. */
static void find_inlined(const struct go_table *table, struct reader rest, uint32_t table_count,
			 uint8_t data_count, struct go_function *function)
{
	const struct go_image *image = &table->image;
	struct reader tables = reader_array(&rest, table_count, sizeof(uint32_t));

	reader_array(&tables, INLINED_INDEX_TABLE, sizeof(uint32_t));
	function->inlined = reader_u32(&tables);
	reader_skip(&rest, (image->table.left - rest.left) % field_size(table));

	uint64_t place = field_at(table, rest, INLINED_CALLS_DATA);

	if (data_count > INLINED_CALLS_DATA && place != UINT32_MAX &&
	    (image->data_start || image->version == GO_1_16))
		function->inlined_calls = image->data_start + place;
}

static struct go_function function_number(const struct go_table *table, uint64_t index)
{
	struct go_function function = { start_of(table, index), start_of(table, index + 1) };
	struct reader entry =
		from_offset(table->functions, field_at(table, table->functions, 2 * index + 1));

	reader_skip(&entry, field_size(table));
	function.name = text_at(table->names, reader_u32(&entry));
	/* The size of its arguments, and where it runs what was deferred. */
	reader_array(&entry, 2, sizeof(uint32_t));
	function.frame_sizes = reader_u32(&entry);
	function.files = reader_u32(&entry);
	function.lines = reader_u32(&entry);

	uint32_t table_count = reader_u32(&entry);

	function.first_file_number = reader_u32(&entry);
	/* Its first line, from Go 1.20; then three bytes of flags. */
	reader_skip(&entry, table->image.version == GO_1_20 ? sizeof(uint32_t) + 3 : 3);

	uint8_t data_count = reader_u8(&entry);

	if (entry.failed)
		return (struct go_function){ 0 };
	find_inlined(table, entry, table_count, data_count, &function);
	return function;
}

/* A table of values is a list of changes, each with the number of instructions that it lasts. */
struct go_run {
	struct reader changes;
	uint64_t start;
	uint64_t end;
	int64_t value;
};

static struct go_run before_runs(const struct go_table *table, const struct go_function *function,
				 uint32_t offset)
{
	return (struct go_run){ offset ? from_offset(table->values, offset) : (struct reader){ 0 },
				.end = function->start, .value = NO_VALUE };
}

static bool next_run(const struct go_table *table, struct go_run *run)
{
	uint32_t change = (uint32_t)reader_varint(&run->changes);

	if (!change && run->start)
		return false;
	run->value += change & 1 ? ~(int64_t)(change >> 1) : change >> 1;
	run->start = run->end;
	run->end += reader_varint(&run->changes) * table->image.instruction_size;
	return !run->changes.failed && run->end > run->start;
}

static int64_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t offset, uint64_t address)
{
	for (struct go_run run = before_runs(table, function, offset); next_run(table, &run);)
		if (address < run.end)
			return run.value;
	return NO_VALUE;
}

static struct go_function function_at(const struct go_table *table, uint64_t address)
{
	uint64_t low = 0, high = table ? table->function_count : 0;

	if (!high || address < start_of(table, 0) || address >= start_of(table, high))
		return (struct go_function){ 0 };
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		*(start_of(table, middle) <= address ? &low : &high) = middle;
	}

	struct go_function function = function_number(table, low);

	/* Its lines end where it does. Padding or code in C may come before the next. */
	return function.lines && value_at(table, &function, function.lines, address) == NO_VALUE
		       ? (struct go_function){ 0 }
		       : function;
}

struct symbol go_table_function(const struct go_table *table, uint64_t address,
				struct strings *strings)
{
	struct go_function function = function_at(table, address);

	return (struct symbol){ function.start, function.end - function.start,
				strings_add_passing(strings, function.name) };
}

int64_t go_table_frame_size(const struct go_table *table, uint64_t address)
{
	struct go_function function = function_at(table, address);

	return function.frame_sizes ? value_at(table, &function, function.frame_sizes, address)
				    : NO_VALUE;
}

static const char *path_at(const struct go_table *table, const struct go_function *function,
			   uint64_t address)
{
	int64_t number = value_at(table, function, function->files, address);
	struct reader numbers = table->file_numbers;

	reader_array(&numbers, function->first_file_number + (uint64_t)number, sizeof(uint32_t));

	uint32_t offset = reader_u32(&numbers);

	return number < 0 || numbers.failed ? NULL : text_at(table->files, offset);
}

/* "file.go:12", or NULL. The caller frees it. */
static char *place_text(struct go_table *table, const char *path, int64_t line)
{
	struct reader files = table->files;

	for (uint64_t i = 0; !table->knows_paths && i < table->file_count && files.left; i++)
		short_paths_add(&table->paths, reader_string(&files));
	table->knows_paths = true;
	return path && line > 0 ? short_paths_place(&table->paths, path, (uint64_t)line) : NULL;
}

/* The name of what was inlined, or NULL. Moves `address` to an instruction of the call's line. */
static const char *read_call(const struct go_table *table, const struct go_function *function,
			     int64_t index, uint64_t *address)
{
	enum { OLD_SIZE = 20, NEW_SIZE = 16 };
	bool is_new = table->image.version == GO_1_20;
	uint8_t bytes[OLD_SIZE];
	struct reader call = { bytes, is_new ? NEW_SIZE : OLD_SIZE, table->image.table.swapped };

	if (!function->inlined_calls ||
	    !go_image_read_at(&table->image, held_file_fd(table->file),
			      function->inlined_calls + (uint64_t)index * call.left, bytes,
			      call.left))
		return NULL;
	reader_array(&call, is_new ? 1 : 3, sizeof(uint32_t));

	const char *name = text_at(table->names, reader_u32(&call));

	*address = function->start + reader_u32(&call);
	/* A call comes after the one that it is in. This tells an unknown layout from a known. */
	return *address < function->end &&
			       value_at(table, function, function->inlined, *address) < index
		       ? name
		       : NULL;
}

struct source_lines go_table_lines(struct go_table *table, uint64_t address,
				   struct strings *strings)
{
	struct go_function function = function_at(table, address);
	struct source_line found[MAX_NESTING];

	for (size_t count = 0; function.lines && count < MAX_NESTING;) {
		const char *path = path_at(table, &function, address);
		AUTO_FREE char *place = place_text(
			table, path, value_at(table, &function, function.lines, address));
		int64_t index = value_at(table, &function, function.inlined, address);
		const char *name =
			index < 0 ? function.name : read_call(table, &function, index, &address);

		if (!name || !place)
			break;
		found[count++] = (struct source_line){ strings_add_passing(strings, name),
						       strings_add_passing(strings, place),
						       strings_add_passing(strings, path) };
		if (index < 0)
			return (struct source_lines){ memory_copy(found, count * sizeof(*found)),
						      count };
	}
	return (struct source_lines){ 0 };
}

static void list_runs(struct go_table *table, const struct go_function *function,
		      enum name_list list, struct name_visitor *visitor)
{
	uint32_t offset = list == LIST_LINES ? function->lines : function->inlined;

	for (struct go_run run = before_runs(table, function, offset); next_run(table, &run);) {
		uint64_t address = run.start;
		AUTO_FREE char *place =
			list == LIST_LINES
				? place_text(table, path_at(table, function, address), run.value)
				: NULL;
		const char *text = list == LIST_INLINED && run.value >= 0
					   ? read_call(table, function, run.value, &address)
					   : place;

		if (text)
			visitor->visit(visitor, &(struct listed_name){ text });
	}
}

void go_table_list(struct go_table *table, enum name_list list, struct name_visitor *visitor)
{
	for (uint64_t i = 0; table && i < table->function_count; i++) {
		struct go_function function = function_number(table, i);

		if (list == LIST_FUNCTIONS && function.name)
			visitor->visit(visitor, &(struct listed_name){ function.name,
								       .address = function.start });
		else if (list == LIST_LINES || list == LIST_INLINED)
			list_runs(table, &function, list, visitor);
	}
}
#else
struct go_table *go_table_read(struct held_file *file)
{
	return NULL;
}

void go_table_destroy(struct go_table *table)
{
}

struct symbol go_table_function(const struct go_table *table, uint64_t address,
				struct strings *strings)
{
	return (struct symbol){ 0 };
}

int64_t go_table_frame_size(const struct go_table *table, uint64_t address)
{
	return -1;
}

struct source_lines go_table_lines(struct go_table *table, uint64_t address,
				   struct strings *strings)
{
	return (struct source_lines){ 0 };
}

void go_table_list(struct go_table *table, enum name_list list, struct name_visitor *visitor)
{
}
#endif
