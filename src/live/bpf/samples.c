#include "live/bpf/samples.h"

/* What a CPU has sent of stacks, by address. Twice over, so that no window wraps. */
struct stack_top {
	struct fault_record cells[2 * TOP_CELLS];
};

void bpf_samples_free(struct bpf_samples *samples)
{
	MAP_EACH(entry, &samples->tops)
		free(entry->pointer);
	map_free(&samples->tops);
}

static size_t count_registers(const struct bpf_samples *samples)
{
	return (size_t)__builtin_popcountll(samples->settings->register_mask);
}

static const struct user_sample *sample_of(const struct fault_record *record)
{
	return (const void *)(record + 1 + cells_for_words(record->depth));
}

static const struct fault_record *cells_of(const struct bpf_samples *samples,
					   const struct user_sample *sample)
{
	return (const struct fault_record *)sample + user_sample_cells(count_registers(samples));
}

struct fault_record *bpf_samples_after(const struct bpf_samples *samples,
				       struct fault_record *record)
{
	const struct user_sample *sample = sample_of(record);
	struct fault_record *rest = record + 1 + cells_for_words(record->depth);

	if (!(record->flags & RECORD_HAS_SAMPLE))
		return rest;
	return rest + user_sample_cells(count_registers(samples)) +
	       (samples->whole_bytes ? sample->stack_cells
				     : (uint32_t)__builtin_popcount(sample->changed_cells));
}

/* Gives the first cell of the window. */
static const struct fault_record *update_top(struct bpf_samples *samples,
					     const struct fault_record *record)
{
	const struct user_sample *sample = sample_of(record);
	const struct fault_record *cell = cells_of(samples, sample);
	struct stack_top *top = map_get_pointer(&samples->tops, record->cpu);

	if (!top) {
		top = NEW(struct stack_top);
		map_set_pointer(&samples->tops, record->cpu, top);
	}
	for (uint32_t changed = sample->changed_cells; changed; changed &= changed - 1) {
		size_t index = (sample->first_cell + (uint32_t)__builtin_ctz(changed)) % TOP_CELLS;

		top->cells[index] = top->cells[index + TOP_CELLS] = *cell++;
	}
	return &top->cells[sample->first_cell];
}

void bpf_samples_follow(struct bpf_samples *samples, const struct fault_record *record)
{
	if (record->flags & RECORD_HAS_SAMPLE && !samples->whole_bytes)
		update_top(samples, record);
}

struct callchain bpf_samples_read(struct bpf_samples *samples, const struct fault_record *record)
{
	struct callchain chain = { (const void *)(record + 1), record->kernel_depth,
				   record->depth };

	if (!(record->flags & RECORD_HAS_SAMPLE))
		return chain;

	const struct user_sample *sample = sample_of(record);
	struct reader bytes = reader_over(samples->whole_bytes ? cells_of(samples, sample)
							       : update_top(samples, record),
					  (size_t)sample->stack_cells * CELL_BYTES);

	reader_skip(&bytes, MIN(sample->skipped_bytes, bytes.left));
	samples->sample = (struct stack_sample){
		samples->settings->register_mask,
		reader_over(sample->registers,
			    count_registers(samples) * sizeof(*sample->registers)),
		reader_slice(&bytes, MIN(bytes.left, samples->whole_bytes ?: SIZE_MAX)),
		sample->is_32_bit
	};
	chain.sample = &samples->sample;
	chain.is_short = !samples->settings->max_stack;
	return chain;
}
