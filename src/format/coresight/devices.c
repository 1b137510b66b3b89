#include "format/coresight/devices.h"

#include "symbol/find/file_identity.h"

#include <strings.h>
#include <sys/stat.h>

enum { MAX_DEVICES = 4096, MAX_DUMPS = 512 };

struct listing {
	const struct input *input;
	snapshot_units *units;
	struct coresight_image *image;
	struct strings dumps; /* Each core repeats those of the others. */
	struct buffer missing;
	struct map files; /* Those already read, by file_key. */
};

static bool starts(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static struct error *read_register(const struct ini *ini, const char *name, bool required,
				   uint32_t *value)
{
	const struct ini_entry *entry;
	uint64_t number;

	TRY(required ? ini_require(ini, "regs", name, &entry)
		     : ini_find(ini, "regs", name, &entry));
	if (!entry)
		return NULL;
	TRY(ini_number(ini, entry, UINT32_MAX, &number));
	*value = (uint32_t)number;
	return NULL;
}

static struct error *read_unit(struct listing *listing, const struct ini *ini)
{
	enum { REQUIRED_IDENTITIES = 3, ETE_ARCHITECTURE = 0x47705a13 };
	const struct ini_entry *name, *type;

	TRY(ini_require(ini, "device", "name", &name));
	TRY(ini_require(ini, "device", "type", &type));
	if (!starts(type->value, "ETM4") && !starts(type->value, "ETMv4") &&
	    !starts(type->value, "ETE")) {
		/* These two carry software's messages, not a core's instructions. */
		if (!starts(type->value, "STM") && !starts(type->value, "ITM"))
			gaps_warn(&listing->image->trace->gaps, GAP_UNOBSERVED,
				  "%s:%u: trace units of type %s are left out: pgflt decodes ETM4 "
				  "and ETE",
				  ini->path, type->line, type->value);
		return NULL;
	}

	struct trace_unit unit = { .is_ete = starts(type->value, "ETE"),
				   .cpu = NO_CPU,
				   .architecture = ETE_ARCHITECTURE };

	TRY(read_register(ini, "TRCCONFIGR", true, &unit.configuration));
	TRY(read_register(ini, "TRCTRACEIDR", true, &unit.trace_id));
	TRY(read_register(ini, "TRCDEVARCH", false, &unit.architecture));
	for (unsigned i = 0; i < COUNT_OF(unit.identity); i++) {
		AUTO_FREE char *key = string_format("TRCIDR%u", i);

		TRY(read_register(ini, key, i < REQUIRED_IDENTITIES, &unit.identity[i]));
	}

	uint32_t ranges = 0, starts_and_stops = 0;

	TRY(read_register(ini, "TRCVIIECTLR", false, &ranges));
	TRY(read_register(ini, "TRCVISSCTLR", false, &starts_and_stops));
	VECTOR_PUSH(listing->units,
		    (struct snapshot_unit){ unit, string_copy(name->value),
					    .has_filter = ranges || starts_and_stops });
	return NULL;
}

/* `section` holds one dump's entries alone. */
static struct error *read_dump(struct listing *listing, const struct ini *section)
{
	const char *title = section->entries.items[0].section;
	const struct ini_entry *file, *address, *length, *offset;
	struct image_part part = { .size = UINT64_MAX };
	struct stat status;

	TRY(ini_require(section, title, "file", &file));
	TRY(ini_require(section, title, "address", &address));
	TRY(ini_find(section, title, "length", &length));
	TRY(ini_find(section, title, "offset", &offset));
	TRY(ini_number(section, address, UINT64_MAX, &part.start));
	TRY(length ? ini_number(section, length, UINT64_MAX, &part.size) : NULL);
	TRY(offset ? ini_number(section, offset, INT64_MAX, &part.file_offset) : NULL);

	AUTO_FREE char *identity =
		string_format("%s %s %s", address->value, length ? length->value : "", file->value);
	size_t known = listing->dumps.texts.count;

	if (strings_add(&listing->dumps, identity) < known)
		return NULL;
	if (known > MAX_DUMPS)
		return error_new("%s has more than the limit of %d memory dumps",
				 listing->input->path, MAX_DUMPS);
	TRY(snapshot_open_file(listing->input->fd, listing->input->path, file->value, &part.fd));
	if (part.fd < 0) {
		buffer_format(&listing->missing, "%s%s", listing->missing.size ? ", " : "",
			      file->value);
		return NULL;
	}

	uint64_t file_size = fstat(part.fd, &status) == 0 ? (uint64_t)status.st_size : 0;

	part.size = MIN(part.size, file_size - MIN(file_size, part.file_offset));
	coresight_image_add_dump(listing->image, part);
	return NULL;
}

static struct error *read_dumps(struct listing *listing, const struct ini *ini)
{
	for (size_t first = 0; first < ini->entries.count; first++) {
		const struct ini_entry *entry = &ini->entries.items[first];
		AUTO_INI section = { 0 };

		if ((first && entry->block == entry[-1].block) || !starts(entry->section, "dump"))
			continue;
		ini_take_section(ini, first, &section);
		TRY(read_dump(listing, &section));
	}
	return NULL;
}

static struct error *read_device(struct listing *listing, const char *name)
{
	const struct input *input = listing->input;
	AUTO_INI ini = { 0 };
	AUTO_CLOSE int fd = -1;
	const struct ini_entry *class;

	TRY(snapshot_open_file(input->fd, input->path, name, &fd));
	/* A file that is listed twice is still one device. */
	if (map_get(&listing->files, file_key(fd)))
		return NULL;
	map_set(&listing->files, file_key(fd), 1);
	TRY(ini_read(input->fd, input->path, name, &ini));
	TRY(ini_require(&ini, "device", "class", &class));
	return ini_same(class->value, "trace_source") ? read_unit(listing, &ini)
						      : read_dumps(listing, &ini);
}

static struct error *read_listed(struct listing *listing, const struct ini *snapshot)
{
	unsigned devices = 0;

	VECTOR_EACH(entry, &snapshot->entries) {
		if (!ini_same(entry->section, "device_list"))
			continue;
		if (++devices > MAX_DEVICES)
			return error_new("%s lists more than the limit of %d devices",
					 snapshot->path, MAX_DEVICES);
		TRY(read_device(listing, entry->value));
	}
	if (!listing->units->count)
		return error_new("%s has no ETM4 or ETE trace unit in its [device_list]",
				 snapshot->path);
	if (listing->missing.size)
		remark(&listing->image->trace->remarks, REMARK_NOTE,
		       "%s lacks the memory dumps that it names: %s", listing->input->path,
		       buffer_string(&listing->missing));
	return NULL;
}

struct error *coresight_read_devices(const struct input *input, const struct ini *snapshot,
				     snapshot_units *units, struct coresight_image *image)
{
	struct listing listing = { .input = input, .units = units, .image = image };
	struct error *error = read_listed(&listing, snapshot);

	strings_free(&listing.dumps);
	buffer_free(&listing.missing);
	map_free(&listing.files);
	return error;
}
