/* The report's section on the slowest faults. */
#include "cmd/report/report.h"

#include "render/cause_text.h"
#include "render/group_rows.h"
#include "render/labels.h"

enum { LEAST_PERCENT_OF_STALL = 25 };

static const uint64_t LONG_WAIT_NS = NS_PER_MS;

static bool matters(const struct cause_sum *sum, uint64_t stall_ns)
{
	return fault_held_ns(&sum->worst) >= LONG_WAIT_NS ||
	       (sum->worst.watched & WATCHED_REALTIME &&
		sum->worst.concluded.cause != CAUSE_UNKNOWN) ||
	       sum->cost.stall_ns >= MAX(LONG_WAIT_NS, stall_ns / 100 * LEAST_PERCENT_OF_STALL);
}

static void print_worst(struct buffer *out, struct trace *trace, const struct fault *fault,
			unsigned width)
{
	AUTO_BUFFER text = { 0 };

	buffer_format(&text, "%s ", show_time(fault_held_ns(fault)).text);
	cause_describe(&text, trace, fault);
	buffer_char(&text, '\n');
	label_task(&text, trace, fault->task, true);
	buffer_format(&text, " at %s: ", show_time(trace_elapsed_ns(trace, fault->time_ns)).text);
	label_code(&text, trace, fault->site, fault->ip, false);
	buffer_text(&text, " => ");
	label_data(&text, trace, fault, false);
	label_caller(&text, trace, fault, ", from ");
	text_wrapped(out, "  worst: ", buffer_string(&text), width);
}

static const char *about_unknown(const struct trace *trace, const struct fault *worst)
{
	if (trace->info.flags & TRACE_KERNEL_CAUSES)
		return fault_mostly_slept(worst) ? "The worst unknown one slept in a part of the "
						   "kernel that pgflt doesn't know."
						 : "A virtual machine's host can stall a fault and "
						   "leave no evidence.";
	return trace->info.flags & TRACE_PRIVILEGED
		       ? "The kernel's own evidence was missing; pgflt doctor says why."
		       : "Root would also see every lock and its holder, reclaim and throttling.";
}

void report_print_slowest(const struct report *report, uint64_t stall_ns, unsigned prose_width,
			  const struct text_style *style)
{
	struct buffer *out = &report->stream->buffer;
	const struct cause_sum *ranked[CAUSES];
	size_t all = cause_sums_rank(&report->causes, ranked), count = 0;
	const struct cause_sum *unknown = &report->causes.by_cause[CAUSE_UNKNOWN];
	AUTO_TEXT_TABLE table = { 0 };

	for (size_t i = 0; i < all; i++)
		if (matters(ranked[i], stall_ns))
			ranked[count++] = ranked[i];
	if (!count)
		return;
	text_table_column(&table, "stall", COLUMN_NUMBER, 0);
	text_table_column(&table, "share", COLUMN_NUMBER, 1);
	text_table_column(&table, "faults", COLUMN_NUMBER, 0);
	text_table_column(&table, "Slowest, by cause", COLUMN_NAME, 0);
	for (size_t i = 0; i < count; i++) {
		text_table_cell(&table, show_time(ranked[i]->cost.stall_ns).text);
		text_table_cell(&table, show_share(ranked[i]->cost.stall_ns, stall_ns).text);
		text_table_cell(&table, show_count(ranked[i]->cost.faults).text);
		text_table_cell(&table, cause_names[ranked[i]->worst.concluded.cause]);
	}
	buffer_char(out, '\n');
	text_table_fit(&table, style->width);
	text_table_print_titles(&table, out, style);
	for (size_t i = 0; i < count; i++) {
		text_table_print_row(&table, out, i);
		print_worst(out, report->trace, &ranked[i]->worst, prose_width);
	}
	if (matters(unknown, stall_ns))
		text_wrapped(out, "", about_unknown(report->trace, &unknown->worst), prose_width);
}
