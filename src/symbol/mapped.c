/* Which object a mapping is of, and holding its file before that can change. */
#include "symbol/find/archive.h"
#include "symbol/find/file_identity.h"
#include "symbol/names_state.h"

enum { MAX_MEMBERS = 4096, MAX_VAIN_SEARCHES = 4 };

void names_copy_file(struct names *names, int fd, bool whole)
{
	struct finder *finder = &names->finder;
	int copy = map_get(&finder->copies, file_key(fd)) ? -1 : file_copy_for_names(fd, whole);

	if (copy >= 0)
		map_set_pointer(&finder->copies, file_key(fd),
				held_file_create(&finder->pool, copy, NO_ROOT, NULL));
}

void names_offer_file(struct names *names, int fd)
{
	names->finder.offered_fd = fd;
}

static object_id later_variant(struct names *names, object_id object, uint32_t steps)
{
	struct object variant = *catalog_object(names->finder.catalog, object);

	variant.variant += steps;
	return catalog_add_object(names->finder.catalog, &variant);
}

/* When the inode was given other contents than this object's, or 0. */
static uint64_t overwritten_ns(struct binary *binary)
{
	struct held_file *file = binary->found.file ?: binary->archive;

	if (!file)
		return binary->found.changed_ns;
	return held_file_fd(file) < 0 && held_file_was_overwritten(file)
		       ? timespec_ns(held_file_status(file)->st_ctim)
		       : 0;
}

static object_id settle_file(struct names *names, object_id first)
{
	struct binary *original = names_binary(names, first);
	object_id current = original->successor ?: first;
	struct binary *binary = names_binary(names, current);
	uint64_t changed_ns = overwritten_ns(binary);

	if (!changed_ns ||
	    (!binary->found.file && !binary->archive && names->mapped_ns < changed_ns))
		return current;
	original->successor = later_variant(names, current, 1);
	/* Mapped before the last change, so it may have held anything. */
	if (names->mapped_ns < changed_ns)
		binary_adopt(&names->finder, names_binary(names, original->successor),
			     (struct found_file){ FILE_REPLACED, NULL, NO_ROOT, changed_ns });
	return original->successor;
}

/* See use_up_variant. */
static void skip_used_variants(struct names *names, object_id first)
{
	const struct object *object = catalog_object(names->finder.catalog, first);
	uint32_t variant = MAX((uint32_t)map_get(&names->unused_variants, object->file_hash),
			       names->least_variant);

	if (variant && object->type == OBJECT_FILE)
		names_binary(names, first)->successor = later_variant(names, first, variant);
}

static struct found_file find_now(struct names *names, const struct object *object, int32_t pid,
				  const struct mapping *mapping)
{
	return find_mapped_file(&names->finder, object, pid, mapping, mapped_ns(names));
}

/* Nothing kept its device's number from going to another container, with other files. */
static bool may_be_another_by_now(const struct binary *binary)
{
	return binary->first_mapped_ns && !binary->found.file && !binary->archive &&
	       binary->found.verdict != FILE_DAMAGED &&
	       file_identity_may_recur(&binary->object->identity);
}

/* A file that is found at last lends no names to the runs in which it wasn't. */
static object_id settle_missed(struct names *names, object_id first, object_id current, int32_t pid,
			       const struct mapping *mapping)
{
	const struct binary *missed = names_binary(names, current);
	struct found_file found = may_be_another_by_now(missed)
					  ? find_now(names, missed->object, pid, mapping)
					  : (struct found_file){ 0 };

	if (!found.file)
		return current;
	current = names_binary(names, first)->successor = later_variant(names, current, 1);
	names_binary(names, current)->first_mapped_ns = mapped_ns(names);
	binary_adopt(&names->finder, names_binary(names, current), found);
	return current;
}

static object_id member_holding(struct names *names, const struct binary *archive,
				const struct mapping *mapping)
{
	enum { LARGEST_PAGE = 65536 };
	struct object member = *archive->object;
	uint64_t end = mapping_file_offset(mapping, mapping->end);

	/* A loader may map all of a library's memory from the file first, and so pass its end. */
	VECTOR_EACH(bytes, &archive->members) {
		member.start = bytes->start;
		if (range_holds(*bytes, mapping->file_offset) &&
		    (!(mapping->flags & MAPPING_SHARED) || end < bytes->end + LARGEST_PAGE))
			return catalog_add_object(names->finder.catalog, &member);
	}
	return 0;
}

object_id names_settle_object(struct names *names, int32_t pid, const struct mapping *mapping,
			      uint64_t time_ns)
{
	object_id object = mapping->object;

	if (names->finder.options.live) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		names->mapped_ns = clock_ns(CLOCK_REALTIME) -
				   (time_ns && time_ns < now_ns ? now_ns - time_ns : 0);
		if (object && !*binary_slot(names, object))
			skip_used_variants(names, object);
	}
	/* Files that were never mapped as code, which may be many, aren't followed. */
	if (!object || !*binary_slot(names, object))
		return object;
	if (names->finder.options.live)
		object = settle_missed(names, object, settle_file(names, object), pid, mapping);
	return (HAVE_ELF ? member_holding(names, names_binary(names, object), mapping) : 0)
		       ?: object;
}

static void hold_file(struct names *names, struct binary *binary, int32_t pid,
		      const struct mapping *mapping)
{
	struct held_file *held = binary->found.file;

	if (binary->found.verdict == FILE_DAMAGED || binary->found.verdict == FILE_TOO_LARGE ||
	    overwritten_ns(binary) || held_file_fd(held) >= 0 || may_be_another_by_now(binary))
		return;
	binary->first_mapped_ns = binary->first_mapped_ns ?: mapped_ns(names);

	struct found_file found = find_mapped_file(&names->finder, binary->object, pid, mapping,
						   binary->first_mapped_ns);

	if (held && !binary->object->start) {
		held_file_restore(held, found.file);
	} else if (!held || found.file) {
		/* The copy of a library in an archive is made anew. */
		binary_adopt(&names->finder, binary, found);
		held_file_destroy(held);
	}
}

void names_object_mapped(struct names *names, object_id object, int32_t pid,
			 const struct mapping *mapping)
{
	if (!names->finder.options.live)
		return;

	struct binary *binary = names_binary(names, object);

	if (binary->object->type == OBJECT_FILE) {
		hold_file(names, binary, pid, mapping);
	} else if (binary->object->type == OBJECT_VDSO && !binary->found.file) {
		struct held_file *file = find_mapped_vdso(&names->finder, pid, mapping);

		binary_adopt(&names->finder, binary,
			     (struct found_file){ file ? FILE_FOUND : FILE_MISSING, file });
	}
}

static bool may_have_member_at(struct names *names, const struct mapping *mapping)
{
	const struct layout *layout = names_segments(names, mapping->object);
	const struct binary *binary = names_binary(names, mapping->object);

	return !binary->object->start && binary->object->type == OBJECT_FILE &&
	       binary->vain_searches < MAX_VAIN_SEARCHES && binary->members.count < MAX_MEMBERS &&
	       (layout ? !layout_maps(layout, mapping->file_offset)
		       : binary->found.verdict == FILE_DAMAGED);
}

object_id names_find_member(struct names *names, int32_t pid, const struct mapping *mapping)
{
	/* A JIT shares the memory that it maps twice. */
	if (!HAVE_ELF || (mapping->flags & (MAPPING_EXEC | MAPPING_SHARED)) != MAPPING_EXEC ||
	    !mapping->file_offset || !may_have_member_at(names, mapping))
		return 0;

	struct binary *binary = names_binary(names, mapping->object);
	struct object whole = *binary->object;

	whole.start = ANY_MEMBER;
	if (held_file_fd(binary->archive) < 0) {
		held_file_destroy(binary->archive);
		binary->archive =
			names->finder.options.live
				? find_now(names, &whole, pid, mapping).file
				: find_saved_file(&names->finder, &whole, &(struct layout){ 0 })
					  .file;
	}

	struct range bytes =
		archive_find_member(held_file_fd(binary->archive), mapping->file_offset);

	binary->vain_searches += !bytes.start;
	if (bytes.start)
		VECTOR_PUSH(&binary->members, bytes);

	object_id member = member_holding(names, binary, mapping);

	if (member)
		names_object_mapped(names, member, pid, mapping);
	return member;
}
