/* A sink that spells out each fault and notice without ids, so that two traces can be compared. */
#pragma once

#include "base/text.h"
#include "trace/trace.h"

struct transcript {
	struct sink sink;
	struct trace *trace;
	struct buffer text;
	uint64_t faults;
};

static inline void spell_numbers(struct transcript *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_hex(&out->text, numbers[i]);
	buffer_char(&out->text, ' ');
}

#define SPELL(out, ...) \
	spell_numbers(out, (uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))

static inline void spell_string(struct transcript *out, string_id id)
{
	text_json(&out->text, trace_string(out->trace, id));
}

static inline void spell_task(struct transcript *out, task_id id)
{
	const struct task *task = catalog_task(&out->trace->catalog, id);

	SPELL(out, (uint64_t)task->pid, (uint64_t)task->tid, !task->image);
	spell_string(out, task->comm);
	spell_string(out, task->cgroup);
}

static inline void spell_object(struct transcript *out, object_id id)
{
	const struct object *object = catalog_object(&out->trace->catalog, id);
	const struct file_identity *file = &object->identity;

	SPELL(out, object->type, (uint64_t)object->pid, object->variant, object->start, file->inode,
	      file->generation, file->device_major, file->device_minor, file->build_id_size,
	      hash_bytes(file->build_id, MAX_BUILD_ID));
	spell_string(out, object->path);
	spell_string(out, object->name);
}

static inline void spell_mapping(struct transcript *out, mapping_id id)
{
	const struct mapping *mapping = catalog_mapping(&out->trace->catalog, id);

	SPELL(out, mapping->start, mapping->end, mapping->file_offset, mapping->bias, mapping->type,
	      mapping->flags);
	spell_object(out, mapping->object);
	spell_string(out, mapping->region);
}

static inline void spell_site(struct transcript *out, site_id id)
{
	const struct site *site = catalog_site(&out->trace->catalog, id);
	struct code_name name = names_code(out->trace->names, id);
	struct source_lines source = names_source(out->trace->names, id);

	SPELL(out, site->offset, site->is_return, name.address, name.function_offset);
	spell_object(out, site->object);
	spell_string(out, name.function);
	spell_string(out, name.object);
	for (size_t i = 0; i < source.count; i++) {
		spell_string(out, source.lines[i].function);
		spell_string(out, source.lines[i].place);
		spell_string(out, source.lines[i].path);
	}
}

static inline void spell_stack(struct transcript *out, stack_id id)
{
	for (; id; id = catalog_frame(&out->trace->catalog, id)->caller) {
		SPELL(out, catalog_frame(&out->trace->catalog, id)->ip);
		spell_site(out, catalog_frame(&out->trace->catalog, id)->site);
	}
}

static inline struct error *spell_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct transcript *out = CONTAINER_OF(sink, struct transcript, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		SPELL(out, fault->time_ns, fault->duration_ns, fault->blocked_ns, fault->ip,
		      fault->address, fault->weight, (uint64_t)fault->cpu, fault->evidence,
		      fault->type, fault->mode, fault->observed_access, fault->page_shift);
		SPELL(out, fault->watched, fault->work, fault->delays.runqueue_ns,
		      fault->delays.throttled_ns, fault->delays.wait_ns, fault->delays.work_ns,
		      fault->delays.lesser_ns);
		spell_string(out, fault->waited_in);
		spell_string(out, fault->holder);
		spell_string(out, fault->holder_call);
		spell_task(out, fault->task);
		spell_site(out, fault->site);
		spell_mapping(out, fault->mapping);
		spell_stack(out, fault->stack);
		spell_stack(out, fault->short_stack);
		spell_stack(out, fault->allocation);
		SPELL(out, fault->allocation_size);
		buffer_char(&out->text, '\n');
		totals_count(&out->trace->totals, fault);
		out->faults++;
	}
	return NULL;
}

static inline struct error *spell_notice(struct sink *sink, const struct notice *notice)
{
	struct transcript *out = CONTAINER_OF(sink, struct transcript, sink);

	SPELL(out, notice->type, notice->time_ns, (uint64_t)notice->cpu);
	spell_task(out, notice->task);
	if (notice->type == NOTICE_LOSS) {
		SPELL(out, notice->loss.faults, notice->loss.records, notice->loss.until_ns);
	} else if (notice->type == NOTICE_SYSCALL) {
		SPELL(out, notice->syscall.duration_ns, (uint64_t)notice->syscall.result);
		spell_numbers(out, notice->syscall.arguments, SYSCALL_ARGUMENTS);
		spell_string(out, notice->syscall.name);
		spell_string(out, notice->syscall.parameters);
	} else if (notice->type == NOTICE_MAP) {
		spell_mapping(out, notice->mapping);
	} else if (notice->type == NOTICE_RELEASE) {
		SPELL(out, notice->release.start, notice->release.end, notice->release.cause);
		spell_site(out, notice->release.site);
		spell_stack(out, notice->release.stack);
	} else if (notice->type == NOTICE_FORK) {
		spell_task(out, notice->parent);
	} else if (notice->type == NOTICE_EXIT) {
		SPELL(out, notice->image_ends);
	}
	buffer_char(&out->text, '\n');
	return NULL;
}

static inline void transcript_init(struct transcript *transcript)
{
	struct needs needs = { NEED_MAPPINGS | NEED_SOURCE_LINES };

	*transcript = (struct transcript){ .sink = { spell_faults, spell_notice },
					   .trace = named_trace(&needs) };
}

static inline void transcript_free(struct transcript *transcript)
{
	named_trace_destroy(transcript->trace);
	buffer_free(&transcript->text);
}

#define AUTO_TRANSCRIPT CLEANUP(transcript_free) struct transcript
