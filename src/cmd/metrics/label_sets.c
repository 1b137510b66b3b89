#include "cmd/metrics/label_sets.h"

#include "base/text.h"

void label_sets_free(struct label_sets *sets)
{
	strings_free(&sets->labels);
	VECTOR_FREE(&sets->sets);
	buffer_free(&sets->text);
	buffer_free(&sets->last_names);
}

void label_append(struct buffer *out, const char *name, const char *value)
{
	AUTO_BUFFER printable = { 0 };

	text_printable(&printable, value);
	buffer_format(out, "%s=\"", name);
	for (const char *next = buffer_string(&printable); *next; next++) {
		if (*next == '"' || *next == '\\')
			buffer_char(out, '\\');
		buffer_char(out, *next);
	}
	buffer_char(out, '"');
}

static bool is_as_last(const struct label_sets *sets, const struct process_counts *process)
{
	const char *names = sets->last_names.bytes;

	return sets->last_names.size && text_equal(names, process->command) &&
	       text_equal(names + strlen(names) + 1, process->cgroup);
}

/* Keyed by the labels' text, since two names that print alike are one series. */
static string_id find_set(struct label_sets *sets, const struct process_counts *process)
{
	sets->text.size = 0;
	label_append(&sets->text, "cgroup", process->cgroup);
	buffer_char(&sets->text, ',');
	label_append(&sets->text, "command", process->command);
	if (sets->sets.count >= sets->limit)
		return strings_find(&sets->labels, buffer_string(&sets->text));
	return strings_add(&sets->labels, buffer_string(&sets->text));
}

void label_sets_add(struct label_sets *sets, const struct process_counts *process)
{
	if (!process->is_overflow && !is_as_last(sets, process)) {
		sets->last = find_set(sets, process);
		sets->last_names.size = 0;
		buffer_add(&sets->last_names, process->command, strlen(process->command) + 1);
		buffer_add(&sets->last_names, process->cgroup, strlen(process->cgroup) + 1);
	}

	struct label_set *set = process->is_overflow || !sets->last
					? &sets->other
					: VECTOR_AT(&sets->sets, sets->last - 1);

	fault_counts_add(&set->counts, &process->counts);
	set->cause_ns[process->cause] += process->cause_ns;
	set->has_grown |= fault_counts_total(&process->counts) || process->cause_ns;
	fault_counts_add(&sets->all, &process->counts);
}

void label_sets_expire(struct label_sets *sets, uint64_t now_ns, uint64_t idle_ns)
{
	struct strings labels = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < sets->sets.count; i++) {
		struct label_set set = sets->sets.items[i];

		if (set.has_grown)
			set.active_ns = now_ns;
		set.has_grown = false;
		if (now_ns - set.active_ns >= idle_ns)
			continue;
		strings_add(&labels, strings_get(&sets->labels, (string_id)i + 1));
		sets->sets.items[kept++] = set;
	}
	for (size_t i = kept; i < sets->sets.count; i++)
		sets->sets.items[i] = (struct label_set){ 0 };
	sets->expired += sets->sets.count - kept;
	sets->sets.count = kept;
	strings_free(&sets->labels);
	sets->labels = labels;
	sets->last_names.size = 0;
}
