#include "base/text.h"
#include "format/coresight/advice.h"
#include "format/coresight/devices.h"
#include "symbol/find/file_identity.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static const char head_name[] = "snapshot.ini";

struct trace_buffer {
	struct coresight_decoder *decoder;
	VECTOR(int) fds;
};

struct snapshot {
	struct source source;
	struct input *input;
	snapshot_units units;
	VECTOR(struct trace_buffer) buffers;
	struct coresight_image image;
	struct coresight_flow flow;
};

/* What is kept while trace.ini is read, so that each buffer costs only a look-up. */
struct wiring {
	struct ini metadata;
	struct strings sections; /* Those already read. */
	struct strings wanted; /* The buffers that units write to, */
	struct map found; /* and the ids of those that have been met. */
	struct trace_unit *units; /* Has room for all of the snapshot's. */
};

static void wiring_free(struct wiring *wiring)
{
	ini_free(&wiring->metadata);
	strings_free(&wiring->sections);
	strings_free(&wiring->wanted);
	map_free(&wiring->found);
	free(wiring->units);
}

static bool recognises(const struct input *input)
{
	return input->is_folder && faccessat(input->fd, head_name, F_OK, 0) == 0;
}

static bool names_file(const struct input *folder, const char *ini_name, const char *name)
{
	AUTO_INI ini = { 0 };

	error_free(ini_read(folder->fd, folder->path, ini_name, &ini));
	VECTOR_EACH(entry, &ini.entries)
		if (ini_same(entry->key, "file") && strstr(entry->value, text_basename(name)))
			return true;
	return false;
}

/* Its .ini files, and the buffers and dumps that they name. */
static bool has_part(const struct input *folder, const char *name)
{
	DIR *listing = recognises(folder) ? opendir(folder->path) : NULL;

	if (!listing)
		return false;

	bool found = text_ends(name, ".ini");

	for (const struct dirent *entry; !found && (entry = readdir(listing));)
		found = text_ends(entry->d_name, ".ini") && names_file(folder, entry->d_name, name);
	closedir(listing);
	return found;
}

/* Cores have only names, and by custom "cpu_2" is CPU 2. */
static int32_t cpu_of(const char *core)
{
	const char *digits = core + strcspn(core, "0123456789");
	size_t length = strspn(digits, "0123456789");

	return length && length < 6 && !digits[length] ? (int32_t)strtol(digits, NULL, 10) : NO_CPU;
}

static void assign_cpus(struct snapshot *snapshot, const struct ini *metadata)
{
	CLEANUP(strings_free) struct strings names = { 0 };
	CLEANUP(map_free) struct map cores = { 0 };

	VECTOR_EACH(entry, &metadata->entries) {
		if (!ini_same(entry->section, "core_trace_sources"))
			continue;

		string_id unit = ini_add_name(&names, entry->value);

		if (!map_get(&cores, unit))
			map_set_pointer(&cores, unit, entry);
	}
	VECTOR_EACH(unit, &snapshot->units) {
		const struct ini_entry *core =
			map_get_pointer(&cores, ini_find_name(&names, unit->name));

		unit->unit.cpu = core ? cpu_of(core->key) : NO_CPU;
	}
}

static struct error *assign_buffers(struct snapshot *snapshot, struct wiring *wiring)
{
	VECTOR_EACH(unit, &snapshot->units) {
		const struct ini_entry *assigned;

		TRY(ini_find(&wiring->metadata, "source_buffers", unit->name, &assigned));
		unit->buffer = assigned ? ini_add_name(&wiring->wanted, assigned->value) : 0;
	}
	return NULL;
}

static struct error *open_trace_files(struct snapshot *snapshot, const struct ini *metadata,
				      const char *section, struct trace_buffer *buffer)
{
	const struct input *input = snapshot->input;
	const struct ini_entry *files;

	TRY(ini_require(metadata, section, "file", &files));

	AUTO_FREE char *list = string_copy(files->value);
	CLEANUP(map_free) struct map opened = { 0 };

	for (char *rest = list, *name; (name = ini_next_item(&rest));) {
		int fd;

		TRY(snapshot_open_file(input->fd, input->path, name, &fd));
		if (fd < 0)
			return error_errno(ENOENT, "%s:%u: cannot read %s", metadata->path,
					   files->line, name);
		VECTOR_PUSH(&buffer->fds, fd);
		if (map_get(&opened, file_key(fd)))
			return error_new("%s:%u: %s is named twice, which would double its faults",
					 metadata->path, files->line, name);
		map_set(&opened, file_key(fd), 1);
	}
	return NULL;
}

static struct error *add_buffer(struct snapshot *snapshot, struct wiring *wiring,
				const char *section, bool is_only)
{
	const struct ini *metadata = &wiring->metadata;
	const struct ini_entry *name, *format;
	size_t count = 0;

	if (ini_find_name(&wiring->sections, section))
		return NULL;
	ini_add_name(&wiring->sections, section);
	TRY(ini_require(metadata, section, "name", &name));

	string_id id = ini_find_name(&wiring->wanted, name->value);

	if (!is_only && (!id || map_get(&wiring->found, id)))
		return NULL;
	map_set(&wiring->found, id, 1);
	VECTOR_EACH(unit, &snapshot->units) {
		if (unit->buffer ? unit->buffer != id : !is_only)
			continue;
		unit->has_buffer = true;
		wiring->units[count++] = unit->unit;
	}
	if (!count)
		return NULL;
	TRY(ini_require(metadata, section, "format", &format));

	bool framed = ini_same(format->value, "coresight");

	if (!framed && !ini_same(format->value, "source_data"))
		return error_remedy(error_new("%s:%u: pgflt can't read buffers in the format '%s'",
					      metadata->path, format->line, format->value),
				    "it reads coresight and source_data");
	if (!framed && count > 1)
		return error_new(
			"%s:%u: source_data is one unit's trace, but %zu units write to %s",
			metadata->path, format->line, count, name->value);

	struct trace_buffer *buffer = VECTOR_AT(&snapshot->buffers, snapshot->buffers.count);

	TRY(open_trace_files(snapshot, metadata, section, buffer));
	return error_context(coresight_decoder_create(wiring->units, count, framed,
						      &snapshot->image, &snapshot->flow,
						      &buffer->decoder),
			     "%s", snapshot->input->path);
}

static struct error *read_buffers(struct snapshot *snapshot, const char *metadata_name)
{
	const struct input *input = snapshot->input;
	const struct ini_entry *sections;
	CLEANUP(wiring_free)
	struct wiring wiring = { .units = memory_zeroed(snapshot->units.count,
							sizeof(struct trace_unit)) };
	struct ini *metadata = &wiring.metadata;

	TRY(ini_read(input->fd, input->path, metadata_name, metadata));
	TRY(ini_require(metadata, "trace_buffers", "buffers", &sections));
	assign_cpus(snapshot, metadata);
	TRY(assign_buffers(snapshot, &wiring));

	AUTO_FREE char *list = string_copy(sections->value);
	bool is_only = !strchr(list, ',');

	for (char *rest = list, *section; (section = ini_next_item(&rest));)
		TRY(add_buffer(snapshot, &wiring, section, is_only));
	if (!snapshot->buffers.count)
		return error_new("%s gives no trace unit a buffer in [source_buffers]",
				 metadata->path);
	VECTOR_EACH(unit, &snapshot->units)
		if (!unit->has_buffer)
			gaps_warn(
				&snapshot->flow.trace->gaps, GAP_UNOBSERVED,
				"%s gives %s none of its buffers, so that unit's trace is left out",
				metadata->path, unit->name);
	return NULL;
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct snapshot *snapshot = CONTAINER_OF(source, struct snapshot, source);
	struct coresight_flow *flow = &snapshot->flow;
	const char *path = snapshot->input->path;
	struct coresight_capture capture = { 0 };
	struct stat status;

	flow->assembler = assembler_create(flow->trace, sink, &(struct assembler_options){ 0 });
	VECTOR_EACH(buffer, &snapshot->buffers) {
		VECTOR_EACH(fd, &buffer->fds) {
			if (fstat(*fd, &status) != 0)
				return error_errno(errno, "cannot read the trace in %s", path);
			TRY(coresight_decoder_read(buffer->decoder, path, *fd, 0,
						   (uint64_t)status.st_size));
		}
		TRY(coresight_decoder_break(buffer->decoder));
		TRY(coresight_flow_abandon(flow));
	}
	TRY(assembler_finish(flow->assembler));
	VECTOR_EACH(unit, &snapshot->units)
		capture.has_filter |= unit->has_filter && unit->has_buffer;
	coresight_diagnose(flow->trace, path, &flow->counts, &capture);
	return NULL;
}

static void destroy(struct source *source)
{
	struct snapshot *snapshot = CONTAINER_OF(source, struct snapshot, source);

	VECTOR_EACH(buffer, &snapshot->buffers) {
		coresight_decoder_destroy(buffer->decoder);
		VECTOR_EACH(fd, &buffer->fds)
			cleanup_close(fd);
		VECTOR_FREE(&buffer->fds);
	}
	VECTOR_EACH(unit, &snapshot->units)
		free(unit->name);
	VECTOR_FREE(&snapshot->buffers);
	VECTOR_FREE(&snapshot->units);
	assembler_destroy(snapshot->flow.assembler);
	coresight_flow_free(&snapshot->flow);
	coresight_image_free(&snapshot->image);
	free(snapshot);
}

static struct error *read_description(struct snapshot *snapshot)
{
	const struct input *input = snapshot->input;
	const struct ini_entry *metadata;
	AUTO_INI head = { 0 };

	TRY(coresight_decoder_check());
	TRY(ini_read(input->fd, input->path, head_name, &head));
	TRY(ini_require(&head, "trace", "metadata", &metadata));
	TRY(coresight_read_devices(input, &head, &snapshot->units, &snapshot->image));
	return read_buffers(snapshot, metadata->value);
}

static struct error *open_snapshot(struct input *input, struct trace *trace, struct source **source)
{
	struct snapshot *snapshot = NEW(struct snapshot);

	snapshot->source = (struct source){ .run = run, .destroy = destroy };
	snapshot->input = input;
	snapshot->image.trace = trace;
	snapshot->flow = (struct coresight_flow){ .trace = trace, .tid = NO_PID };
	trace->format = TRACE_CORESIGHT;
	trace->info.arch = catalog_add_string(&trace->catalog, "aarch64");
	coresight_describe(trace);

	struct error *error = read_description(snapshot);

	if (error)
		destroy(&snapshot->source);
	else
		*source = &snapshot->source;
	return error;
}

const struct input_format coresight_snapshot_format = { .recognises = recognises,
							.open = open_snapshot,
							.has_part = has_part };
