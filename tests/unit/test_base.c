#include "analysis/histogram.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "unit.h"

TEST(a_map_agrees_with_an_array_through_random_changes)
{
	uint64_t expected[500] = { 0 }, seed = 1;
	struct map map = { 0 };

	for (int i = 0; i < 100000; i++) {
		uint64_t key = random_below(&seed, COUNT_OF(expected));

		assert_int_equal(map_get(&map, key << 40), expected[key]);
		map_put(&map, key << 40, expected[key] = random_below(&seed, 3));
	}
	map_deinit(&map);
}

TEST(varints_read_back_and_an_overrun_is_remembered)
{
	static const uint64_t values[] = { 0, 127, 128, 624485, UINT64_MAX };
	AUTO_BUFFER(bytes);

	for (size_t i = 0; i < COUNT_OF(values); i++)
		buffer_varint(&bytes, values[i]);
	assert_memory_equal(bytes.bytes + 4, "\xe5\x8e\x26", 3);

	struct cursor in = cursor_over(bytes.bytes, bytes.size);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		assert_int_equal(cursor_varint(&in), values[i]);
	assert_false(cursor_overran(&in));
	assert_int_equal(cursor_u32(&in), 0);
	assert_true(cursor_overran(&in));

	in = cursor_over("\xc0\xbb\x78", 3);
	assert_int_equal(cursor_signed_varint(&in), -123456);
}

TEST(percentiles_are_within_a_sixty_fourth)
{
	for (uint64_t value = 1; value < UINT64_MAX / 3; value += value / 7 + 1) {
		struct histogram histogram = { 0 };

		histogram_add(&histogram, value / 2);
		histogram_add(&histogram, value);
		histogram_add(&histogram, value * 2);
		assert_in_range(histogram_percentile(&histogram, 50), value - value / 64, value + value / 64);
		histogram_deinit(&histogram);
	}
}

TEST(names_are_shown_without_parameters_or_template_arguments)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "_Z", "_Z" },
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back" },
		{ "_Znwm", "operator new" },
		{ "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<" },
		{ "_ZN1AIiEgtEi", "A::operator>" },
		{ "_ZN1AIiEptEv", "A::operator->" },
		{ "_Z4nameB5cxx11v", "name" },
		{ "_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f" },
		{ "_ZZNKR1n1S1mEiPcEN1L1gEi", "n::S::m::L::g" },
		{ "_ZZNK1n1SclEiENKUlT_E_clIiEEDaS1_", "n::S::operator()::{lambda(auto:1)#1}::operator()" },
		{ "_ZZN12_GLOBAL__N_11tIiEEiT_PFviEENKUliE_clEi",
		  "(anonymous namespace)::t::{lambda(int)#1}::operator()" },
		{ "_ZZZ1fiENKUllE_clElENKUlcE_clEc", "f::{lambda(long)#1}::operator()::{lambda(char)#1}::operator()" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN43_$LT$m..Cart$LT$T$GT$$u20$as$u20$m..Sum$GT$3sum17h0123456789abcdefE",
		  "<m::Cart as m::Sum>::sum" },
		{ "_RINvCs1234_5crate3addlEB2_", "crate::add" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *name = demangle(cases[i][0], DEMANGLE_SIMPLE);

		assert_string_equal(name, cases[i][1]);
	}
}

struct counting {
	int taken, delivered, pieces[64];
};

static bool take(void *context, unsigned worker)
{
	struct counting *counting = context;

	counting->pieces[worker] = counting->taken++;
	return true;
}

static void work(void *context, unsigned worker)
{
	((struct counting *)context)->pieces[worker] *= 2;
}

static bool deliver(void *context, unsigned worker)
{
	struct counting *counting = context;

	return counting->pieces[worker] == 2 * counting->delivered && ++counting->delivered < 2000;
}

TEST(a_pipeline_delivers_in_order_until_it_is_refused)
{
	struct counting counting = { 0 };

	parallel_pipeline(&(struct pipeline){ take, work, deliver }, &counting);
	assert_int_equal(counting.delivered, 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_agrees_with_an_array_through_random_changes),
		cmocka_unit_test(varints_read_back_and_an_overrun_is_remembered),
		cmocka_unit_test(percentiles_are_within_a_sixty_fourth),
		cmocka_unit_test(names_are_shown_without_parameters_or_template_arguments),
		cmocka_unit_test(a_pipeline_delivers_in_order_until_it_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
