#include "model/address_space.h"
#include "unit.h"

enum { PAGES = 64, STEPS = 2000 };

struct page {
	uint32_t object; /* 0 where nothing is mapped */
	uint64_t offset;
};

TEST(every_kept_state_agrees_with_a_page_table)
{
	static struct page tables[STEPS][PAGES];
	struct address_spaces spaces = { 0 };
	uint64_t seed = 1;

	for (uint64_t time = 1; time < STEPS; time++) {
		struct mapping mapping = { .start = random_below(&seed, PAGES - 8), .offset = random_below(&seed, 3) };

		mapping.end = mapping.start + random_below(&seed, 8);
		mapping.object = 1 + (uint32_t)random_below(&seed, 3);
		address_spaces_map(&spaces, 7, time, &mapping);
		for (uint64_t at = 0; at < PAGES; at++)
			tables[time][at] = at < mapping.start || at >= mapping.end ?
						   tables[time - 1][at] :
						   (struct page){ mapping.object, mapping.offset + at - mapping.start };
		if (time % 3 == 0)
			address_spaces_keep(&spaces);
	}
	for (uint64_t time = 3; time < STEPS; time += 3) {
		for (uint64_t at = 0; at < PAGES; at++) {
			const struct mapping *found = address_space_find(address_spaces_at(&spaces, 7, time), at);

			assert_int_equal(found ? found->object : 0, tables[time][at].object);
			assert_int_equal(found ? found->offset + at - found->start : 0, tables[time][at].offset);
		}
	}
	address_spaces_deinit(&spaces);
}

TEST(processes_that_were_never_kept_leave_nothing_behind)
{
	struct address_spaces spaces = { 0 };

	address_spaces_map(&spaces, 1, 0, &(struct mapping){ .start = 10, .end = 20 });
	for (int32_t pid = 2; pid < 1000; pid++) {
		address_spaces_fork(&spaces, 1, pid, 1);
		address_spaces_map(&spaces, pid, 1, &(struct mapping){ .start = 12, .end = 14, .object = 1 });
		address_spaces_clear(&spaces, pid, 1);
	}
	assert_int_equal(spaces.processes.count, 1);
	assert_int_equal(address_space_find(address_spaces_at(&spaces, 1, 2), 13)->end, 20);
	address_spaces_deinit(&spaces);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kept_state_agrees_with_a_page_table),
		cmocka_unit_test(processes_that_were_never_kept_leave_nothing_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
