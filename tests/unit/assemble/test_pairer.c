/* What a fault's entry and its completion prove together. */
#include "assemble/pairer.h"
#include "unit.h"

#define SIZE SAMPLED_PAGE_SIZE
#define BOTH (SAMPLED_PAGE_SIZE | SAMPLED_PHYSICAL)

static struct pair begin(struct fault_event fault, bool sees_sleep)
{
	struct event entry = { EVENT_FAULT_ENTRY, .time_ns = 1000, .fault = fault };
	struct pair pair = { .place = 1 };

	fault_from_event(&entry, &pair.fault);
	pair_begin(&pair, &entry, sees_sleep);
	return pair;
}

static void the_page_tables_at_both_ends_give_the_evidence(void **state)
{
	static const struct {
		const char *name;
		uint64_t sampled, size_before, frame_before, size_after, frame_after, evidence;
	} rows[] = {
		{ "new page", BOTH, 0, 0, 4096, 7, EVIDENCE_ABSENT | EVIDENCE_OWN_FRAME },
		{ "zero page", BOTH, 0, 0, 4096, 0, EVIDENCE_ABSENT | EVIDENCE_NO_FRAME },
		{ "copy", BOTH, 4096, 7, 4096, 8,
		  EVIDENCE_PRESENT | EVIDENCE_OWN_FRAME | EVIDENCE_FRAME_CHANGED },
		{ "reuse", BOTH, 4096, 7, 4096, 7,
		  EVIDENCE_PRESENT | EVIDENCE_OWN_FRAME | EVIDENCE_FRAME_KEPT },
		{ "zero page written", BOTH, 4096, 0, 4096, 8,
		  EVIDENCE_PRESENT | EVIDENCE_OWN_FRAME | EVIDENCE_HAD_NO_FRAME |
			  EVIDENCE_FRAME_CHANGED },
		{ "absent, without frames", SIZE, 0, 0, 4096, 0, EVIDENCE_ABSENT },
		{ "present, without frames", SIZE, 4096, 0, 4096, 0, EVIDENCE_PRESENT },
		{ "a kernel whose sizes are all 0", BOTH, 0, 0, 0, 7, 0 },
		{ "nothing sampled", 0, 0, 0, 0, 0, 0 },
	};

	ROWS_EACH(row, rows) {
		struct pair pair = begin((struct fault_event){ .page_size = row->size_before,
							       .physical = row->frame_before,
							       .sampled = row->sampled },
					 true);

		pair_complete(&pair, &(struct event){ EVENT_FAULT_DONE, .time_ns = 1700,
						      .fault = { .page_size = row->size_after,
								 .physical = row->frame_after,
								 .sampled = row->sampled,
								 .type = FAULT_MINOR } });
		assert_row(row->name, pair.fault.evidence, row->evidence);
		assert_row(row->name, pair.fault.duration_ns, 700);
	}
}

static void a_completion_must_be_later_and_on_the_same_page(void **state)
{
	static const struct {
		const char *name;
		uint64_t address, time_ns;
		bool matches;
	} rows[] = {
		{ "the same address", 0x5678, 1001, true },
		{ "rounded down, as on 32-bit ARM", 0x5000, 1001, true },
		{ "the next page", 0x6678, 1001, false },
		{ "earlier", 0x5678, 999, false },
	};
	struct pair pair = begin((struct fault_event){ .address = 0x5678 }, true);

	ROWS_EACH(row, rows) {
		struct event done = { .time_ns = row->time_ns, .fault.address = row->address };

		assert_row(row->name, pair_matches(&pair, &done, 4096), row->matches);
	}
}

static void only_sleep_counts_as_blocked(void **state)
{
	/* A switch every 100 ns: 's' goes to sleep, 'p' is preempted, and 'r' runs again. */
	static const struct {
		const char *switches;
		bool sees_sleep;
		uint64_t blocked_ns;
	} rows[] = { { "", true, 0 },
		     { "sr", true, 100 },
		     { "pr", true, 0 },
		     { "srprsr", true, 200 },
		     { "sr", false, UNMEASURED } };

	ROWS_EACH(row, rows) {
		struct pair pair = begin((struct fault_event){ 0 }, row->sees_sleep);
		uint64_t now_ns = 1000;

		for (const char *step = row->switches; *step; step++)
			pair_switch(&pair, &(struct event){ *step == 'r' ? EVENT_SWITCH_IN
									 : EVENT_SWITCH_OUT,
							    .time_ns = now_ns += 100,
							    .preempted = *step == 'p' });
		assert_row(row->switches, pair.fault.blocked_ns, row->blocked_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_page_tables_at_both_ends_give_the_evidence),
		cmocka_unit_test(a_completion_must_be_later_and_on_the_same_page),
		cmocka_unit_test(only_sleep_counts_as_blocked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
