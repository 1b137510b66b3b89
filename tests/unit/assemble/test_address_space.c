/* Random changes to address spaces that are forked from each other, against an array of pages. */
#include "assemble/address_space.h"
#include "unit.h"

enum { PAGE = 4096, PAGES = 96, SPACES = 4, STEPS = 400, SEEDS = 150 };

struct page {
	uint64_t announced_ns; /* 0 where nothing is mapped. */
	object_id object;
	uint64_t file_offset;
};

struct model {
	struct address_space space;
	struct page pages[PAGES];
};

static void map(struct model *model, size_t first, size_t end, uint64_t now_ns, uint64_t *seed)
{
	struct mapping mapping = { .start = first * PAGE,
				   .end = end * PAGE,
				   .object = (object_id)random_below(seed, 3) };

	mapping.file_offset = mapping.object ? random_below(seed, 50) * PAGE : 0;

	struct area *area = address_space_map(&model->space, &mapping);

	assert_int_equal(area != NULL, first < end);
	if (area)
		area->history.announced_ns = now_ns;
	for (size_t i = first; i < end; i++)
		model->pages[i] = (struct page){ now_ns, mapping.object,
						 mapping.file_offset + (i - first) * PAGE };
}

static void change(struct model *models, uint64_t now_ns, uint64_t *seed)
{
	struct model *model = &models[random_below(seed, SPACES)];
	const struct model *other = &models[random_below(seed, SPACES)];
	size_t first = (size_t)random_below(seed, PAGES);
	size_t length = (size_t)random_below(seed, 20);
	size_t end = MIN(first + length, PAGES);
	uint64_t choice = random_below(seed, 10);
	uint64_t before_ns = choice == 0 ? now_ns : random_below(seed, now_ns);

	if (choice <= 1) {
		if (choice == 0)
			address_space_unmap(&model->space, first * PAGE, end * PAGE);
		else
			address_space_unmap_older(&model->space, first * PAGE, end * PAGE,
						  before_ns);
		for (size_t i = first; i < end; i++)
			if (model->pages[i].announced_ns <= before_ns)
				model->pages[i].announced_ns = 0;
	} else if (choice == 2) {
		address_space_cut(&model->space, first * PAGE);

		const struct area *upper = address_space_find(&model->space, first * PAGE);

		assert_true(!upper || upper->mapping.start == first * PAGE);
	} else if (choice == 4 && model->pages[first].announced_ns) {
		struct area *area = address_space_own(
			&model->space, address_space_find(&model->space, first * PAGE));

		area->history.announced_ns = now_ns;
		for (uint64_t page = area->mapping.start / PAGE; page < area->mapping.end / PAGE;
		     page++)
			model->pages[page].announced_ns = now_ns;
	} else if (choice == 3 && model != other) {
		address_space_clear(&model->space);
		address_space_copy(&model->space, &other->space);
		memcpy(model->pages, other->pages, sizeof(model->pages));
	} else {
		map(model, first, end, now_ns, seed);
	}
}

/* `within` is an offset in the page: a wrong comparison shows only at the first or last. */
static void check_page(struct model *model, size_t index, uint64_t within)
{
	const struct page *page = &model->pages[index];
	const struct area *area = address_space_find(&model->space, index * PAGE + within);
	const struct area *above = address_space_at_or_above(&model->space, index * PAGE);
	const struct area *below = address_space_below(&model->space, index * PAGE + within);
	size_t next = index;

	while (next < PAGES && !model->pages[next].announced_ns)
		next++;
	assert_int_equal(above ? MAX(above->mapping.start / PAGE, index) : PAGES, next);
	assert_int_equal(area ? area->history.announced_ns : 0, page->announced_ns);
	if (area) {
		assert_int_equal(area->mapping.object, page->object);
		if (page->object)
			assert_int_equal(mapping_file_offset(&area->mapping, index * PAGE),
					 page->file_offset);
		index = (size_t)(area->mapping.start / PAGE);
	}

	while (index && !model->pages[index - 1].announced_ns)
		index--;
	assert_int_equal(below ? below->mapping.end / PAGE : 0, index);
}

static void spaces_agree_with_an_array_of_pages(void **state)
{
	for (uint64_t round = 0; round < SEEDS; round++) {
		struct model models[SPACES] = { 0 };
		uint64_t seed = round << 32;

		for (uint64_t now_ns = 1; now_ns <= STEPS; now_ns++) {
			change(models, now_ns, &seed);
			for (int look = 0; look < 24; look++)
				check_page(&models[look % SPACES],
					   (size_t)random_below(&seed, PAGES),
					   random_below(&seed, 2) * (PAGE - 1));
		}
		for (size_t i = 0; i < SPACES; i++)
			address_space_clear(&models[i].space);
	}
}

static void a_change_splits_trims_or_replaces(void **state)
{
	/* Pages 2 to 5 are mapped, as 'a'. Then a range is mapped as 'b', or unmapped. */
	static const struct {
		bool maps;
		uint64_t start, end;
		const char *pages;
	} rows[] = {
		{ true, 3, 4, "..abaa.." },  { true, 1, 3, ".bbaaa.." },
		{ true, 5, 8, "..aaabbb" },  { true, 0, 8, "bbbbbbbb" },
		{ true, 6, 7, "..aaaab." },  { true, 4, 4, "..aaaa.." },
		{ false, 3, 5, "..a..a.." }, { false, 0, 3, "...aaa.." },
		{ false, 2, 6, "........" }, { false, 6, 8, "..aaaa.." },
	};

	ROWS_EACH(row, rows) {
		struct address_space space = { 0 };

		address_space_map(&space, &(struct mapping){ 2 << 12, 6 << 12, .region = 'a' });
		if (row->maps)
			address_space_map(&space,
					  &(struct mapping){ row->start << 12, row->end << 12,
							     .region = 'b' });
		else
			address_space_unmap(&space, row->start << 12, row->end << 12);
		for (uint64_t page = 0; row->pages[page]; page++) {
			const struct area *area = address_space_find(&space, page << 12);

			assert_row(row->pages, area ? area->mapping.region : '.', row->pages[page]);
		}
		address_space_clear(&space);
	}
}

static void a_change_after_a_fork_copies_few_areas(void **state)
{
	/* A treap of this many is about 20 deep, and a change takes a few paths through it. */
	enum { AREAS = 20000, MOST_COPIES = 200 };
	struct address_space parent = { 0 }, child;
	const uint64_t middle = (uint64_t)AREAS / 2 * PAGE;
	size_t copies = 0;

	for (uint64_t page = 0; page < AREAS; page++)
		address_space_map(&parent, &(struct mapping){ page * PAGE, (page + 1) * PAGE });
	address_space_copy(&child, &parent);
	address_space_map(&child, &(struct mapping){ middle, middle + PAGE });
	for (uint64_t page = 0; page < AREAS; page++)
		copies += address_space_find(&parent, page * PAGE) !=
			  address_space_find(&child, page * PAGE);
	assert_in_range(copies, 1, MOST_COPIES);
	address_space_clear(&parent);
	address_space_clear(&child);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_change_splits_trims_or_replaces),
					    cmocka_unit_test(
						    a_change_after_a_fork_copies_few_areas),
					    cmocka_unit_test(spaces_agree_with_an_array_of_pages) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
