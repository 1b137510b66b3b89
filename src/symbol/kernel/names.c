#include "symbol/kernel/names.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <sys/utsname.h>

#define RUNNING_KALLSYMS "/proc/kallsyms"
#define REREAD_NS (5 * NS_PER_S)

static struct build_id running_build_id(void)
{
	AUTO_BUFFER notes = { 0 };

	error_free(file_read("/sys/kernel/notes", MIB, &notes));
	return build_id_in_notes(reader_over(notes.bytes, notes.size));
}

static struct build_id traced_build_id(const struct kernel *kernel, const struct finder *finder)
{
	return finder->options.live
		       ? running_build_id()
		       : build_id_of(kernel->identity.build_id, kernel->identity.build_id_size);
}

bool kernel_is_running_build(const struct kernel *kernel)
{
	struct build_id running = running_build_id();
	struct build_id traced =
		build_id_of(kernel->identity.build_id, kernel->identity.build_id_size);

	return traced.size && build_id_equal(&traced, &running);
}

static bool is_this_boot(const struct kernel *kernel, const struct finder *finder)
{
	const char *boot = catalog_string(finder->catalog, kernel->identity.boot_id);
	AUTO_BUFFER own = { 0 };

	if (finder->options.live || !boot)
		return finder->options.live;
	error_free(file_read("/proc/sys/kernel/random/boot_id", KIB, &own));
	own.size = strcspn(buffer_string(&own), "\n");
	return own.size && text_equal(buffer_string(&own), boot);
}

static const char *anchor_of(const struct kernel *kernel, const struct finder *finder)
{
	return catalog_string(finder->catalog, kernel->identity.anchor) ?: "_stext";
}

static uint64_t anchor_in(const char *path, const struct kernel *kernel,
			  const struct finder *finder)
{
	CLEANUP(kallsyms_free) struct kallsyms start = { 0 };

	if (path)
		error_free(kallsyms_read(&start, path, anchor_of(kernel, finder), true));
	return start.anchor_address;
}

static uint64_t running_anchor(const struct kernel *kernel, const struct finder *finder)
{
	return anchor_in(RUNNING_KALLSYMS, kernel, finder);
}

/* perf writes no build ids to a pipe. */
static bool is_running_release(const struct kernel *kernel, const struct finder *finder)
{
	const char *host = catalog_string(finder->catalog, kernel->identity.host);
	const char *release = catalog_string(finder->catalog, kernel->identity.release);
	struct utsname own;

	return !kernel->identity.build_id_size && host && release && uname(&own) == 0 &&
	       text_equal(host, own.nodename) && text_equal(release, own.release);
}

/* 0 if the input doesn't say. */
static uint64_t traced_anchor(const struct kernel *kernel, const struct finder *finder)
{
	return is_this_boot(kernel, finder) ? running_anchor(kernel, finder)
					    : kernel->identity.anchor_address;
}

static bool read_list(struct kernel *kernel, struct finder *finder, const char *path)
{
	kallsyms_free(&kernel->list);

	struct error *error = kallsyms_read(&kernel->list, path, anchor_of(kernel, finder), false);

	if (!error)
		return true;
	remark(finder->remarks, REMARK_NOTE, "kernel code has no names: %s%s%s", error->message,
	       error->remedy ? "\n" : "", error->remedy ?: "");
	error_free(error);
	kallsyms_free(&kernel->list);
	return false;
}

/* A copy from another boot still fits the kernel's own image, once it is moved. */
static void use_copy(struct kernel *kernel, struct finder *finder, const char *path, bool is_given)
{
	uint64_t anchor = traced_anchor(kernel, finder);

	if (!read_list(kernel, finder, path))
		return;
	if (anchor && kernel->list.anchor_address)
		kernel->list_shift = anchor - kernel->list.anchor_address;
	kernel->is_same_boot = is_given && !kernel->list_shift;
	if (is_given && (!anchor || anchor != kernel->list.anchor_address))
		remark(finder->remarks, REMARK_NOTE,
		       "kernel names come from %s, which %s, and are right only if it lists the "
		       "traced kernel",
		       path, kernel->list_shift ? "is from another boot" : "can't be verified");
}

static void seek_list(struct kernel *kernel, struct finder *finder)
{
	struct build_id traced = traced_build_id(kernel, finder), running = running_build_id();
	uint64_t anchor = kernel->identity.anchor_address;

	kernel->sought_list = true;
	if (finder->options.kallsyms) {
		use_copy(kernel, finder, finder->options.kallsyms, true);
		return;
	}
	kernel->is_same_boot = is_this_boot(kernel, finder);
	if (kernel->is_same_boot ||
	    (anchor && (build_id_equal(&traced, &running) || is_running_release(kernel, finder)) &&
	     anchor == running_anchor(kernel, finder))) {
		kernel->query = kernel_query_create();
		kernel->is_running = kernel->query || read_list(kernel, finder, RUNNING_KALLSYMS);
		kernel->next_read_ns = clock_ns(CLOCK_MONOTONIC) + REREAD_NS;
	} else if (anchor && traced.size) {
		AUTO_FREE char *cached = perf_cache_path(&traced, "/kallsyms");

		if (access(cached, R_OK) == 0)
			use_copy(kernel, finder, cached, false);
		if (!kernel->list.anchor_address)
			kallsyms_free(&kernel->list);
	}
}

static struct held_file *open_given_image(struct finder *finder, const struct build_id *traced)
{
	const char *path = finder->options.vmlinux;
	AUTO_CLOSE int fd = roots_open(&finder->pool.roots, OWN_ROOT, path);
	const char *objection = fd < 0 ? strerror(errno) : NULL;
	struct elf_facts facts = elf_read_facts(fd, &finder->catalog->strings);

	if (!objection && !facts.has_symtab)
		objection = HAVE_ELF ? "it is not an ELF file with symbols"
				     : "this build can't read symbols";
	if (!objection && traced->size && !build_id_equal(traced, &facts.build_id))
		objection = "its build id is not the traced kernel's";
	if (objection) {
		gaps_warn(finder->gaps, GAP_NAMES, "%s is not used: %s", path, objection);
		return NULL;
	}
	if (!traced->size)
		remark(finder->remarks, REMARK_NOTE,
		       "kernel names come from %s, which can't be verified: the input has no build "
		       "id",
		       path);
	return held_file_create(&finder->pool, take_fd(&fd), OWN_ROOT, path);
}

static void seek_image(struct kernel *kernel, struct finder *finder)
{
	struct debug_search search = { .build_id = traced_build_id(kernel, finder),
				       .root = OWN_ROOT };
	struct held_file *file = finder->options.vmlinux
					 ? open_given_image(finder, &search.build_id)
					 : find_debug_file(finder, &search);

	kernel->sought_image = true;
	if (!file)
		return;

	uint64_t traced = traced_anchor(kernel, finder)
				  ?: anchor_in(finder->options.kallsyms, kernel, finder);
	uint64_t linked = elf_symbol_address(held_file_fd(file), anchor_of(kernel, finder));

	if (traced && linked) {
		kernel->image_shift = traced - linked;
	} else if (finder->options.vmlinux) {
		gaps_warn(
			finder->gaps, GAP_NAMES,
			"nothing says where the kernel was loaded, so names from %s are right only "
			"if it ran with nokaslr\ngive --kallsyms from the same boot instead",
			finder->options.vmlinux);
	} else {
		held_file_destroy(file);
		return;
	}
	kernel->image_object.type = OBJECT_KERNEL;
	kernel->image = binary_create(&kernel->image_object);
	binary_adopt(finder, kernel->image, (struct found_file){ FILE_FOUND, file, OWN_ROOT });
}

struct binary *kernel_image(struct kernel *kernel, struct finder *finder)
{
	if (!kernel->sought_image)
		seek_image(kernel, finder);
	return kernel->image;
}

static struct kernel_symbol find_in_image(struct kernel *kernel, struct finder *finder,
					  uint64_t address)
{
	if (!kernel_image(kernel, finder))
		return (struct kernel_symbol){ 0 };

	struct symbol found = binary_function(finder, kernel->image, address - kernel->image_shift);

	found.start += kernel->image_shift;
	return (struct kernel_symbol){ found };
}

static struct kernel_symbol ask_list(struct kernel *kernel, struct finder *finder, uint64_t address)
{
	struct strings *strings = &finder->catalog->strings;

	if (kernel->query)
		return kernel_query_find(kernel->query, address, strings);

	struct kernel_symbol found =
		kallsyms_find(&kernel->list, address - kernel->list_shift, strings);

	/* A module or a BPF program may have been loaded since. */
	if (!found.symbol.name && kernel->is_running && finder->options.live &&
	    clock_ns(CLOCK_MONOTONIC) >= kernel->next_read_ns) {
		kernel->is_running = read_list(kernel, finder, RUNNING_KALLSYMS);
		kernel->next_read_ns = clock_ns(CLOCK_MONOTONIC) + REREAD_NS;
		found = kallsyms_find(&kernel->list, address, strings);
	}
	found.symbol.start += kernel->list_shift;
	return found;
}

/* Modules and BPF programs come and go, and lie elsewhere after each boot. */
static bool module_fits(struct kernel *kernel, struct finder *finder, string_id module,
			const struct symbol_entry *range)
{
	if (!range)
		return !module || (kernel->is_same_boot &&
				   (finder->options.live || !kernel->is_running ||
				    !text_equal(catalog_string(finder->catalog, module), "bpf")));
	return module == kernel->answers.items[range->name].module && !kernel->list_shift &&
	       (kernel->is_same_boot ||
		(ask_list(kernel, finder, range->start).module == module &&
		 ask_list(kernel, finder, range->start - 1).module != module));
}

struct kernel_symbol kernel_find(struct kernel *kernel, struct finder *finder, uint64_t address)
{
	struct covering ranges;
	const struct symbol_entry *range =
		symbol_table_cover(&kernel->ranges, address, &ranges) ? ranges.entries[0] : NULL;
	struct kernel_range known =
		range ? kernel->answers.items[range->name] : (struct kernel_range){ 0 };
	struct kernel_symbol found = { 0 };

	/* One program took another's place, and ranges have no times. */
	for (size_t i = 1; i < ranges.count; i++)
		if (memcmp(&kernel->answers.items[ranges.entries[i]->name], &known,
			   sizeof(known)) != 0)
			return found;
	if (range && known.function)
		return (struct kernel_symbol){ { range->start, range->size, known.function },
					       known.module };
	if (!range && finder->options.vmlinux)
		found = find_in_image(kernel, finder, address);
	if (found.symbol.name)
		return found;
	if (!kernel->sought_list)
		seek_list(kernel, finder);
	found = ask_list(kernel, finder, address);
	if (found.symbol.name && module_fits(kernel, finder, found.module, range))
		return found;
	if (range || kernel->is_running)
		return (struct kernel_symbol){ .module = known.module };
	return find_in_image(kernel, finder, address);
}

struct source_lines kernel_lines(struct kernel *kernel, struct finder *finder, uint64_t address)
{
	return kernel_image(kernel, finder)
		       ? binary_lines(finder, kernel->image, address - kernel->image_shift)
		       : (struct source_lines){ 0 };
}

void kernel_add_range(struct kernel *kernel, uint64_t start, uint64_t size,
		      struct kernel_range range)
{
	symbol_table_add(&kernel->ranges, start, size, (uint32_t)kernel->answers.count, 0);
	VECTOR_PUSH(&kernel->answers, range);
}

void kernel_list(struct kernel *kernel, struct finder *finder, enum name_list list,
		 struct name_visitor *visitor)
{
	if (kernel_image(kernel, finder))
		binary_list(finder, kernel->image, list, visitor);
	if (list != LIST_FUNCTIONS)
		return;
	if (!kernel->sought_list)
		seek_list(kernel, finder);
	if (kernel->query && !kernel->list.functions.entries.count)
		read_list(kernel, finder, RUNNING_KALLSYMS);
	kallsyms_list(&kernel->list, visitor);
}

bool kernel_has_names(const struct kernel *kernel)
{
	return kernel->query || kernel->list.functions.entries.count || kernel->image;
}

void kernel_free(struct kernel *kernel)
{
	symbol_table_free(&kernel->ranges);
	VECTOR_FREE(&kernel->answers);
	kernel_query_destroy(kernel->query);
	kallsyms_free(&kernel->list);
	binary_destroy(kernel->image);
}
