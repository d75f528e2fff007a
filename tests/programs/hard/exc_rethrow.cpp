/* One exception is caught and rethrown at every level of a recursion, then replaced by another type.
 * flags: none
 * exit: 0
 * calls: fail=50 relay=250 translate=50 note=300
 */
#include <cstdio>
#include <stdexcept>

#define TRACED extern "C" __attribute__((noinline))

static long notes;

TRACED void note(int weight)
{
	notes += weight;
}

TRACED void fail(int code)
{
	if (code >= 0)
		throw code;
}

TRACED void relay(int depth, int code)
{
	try {
		if (depth == 0)
			fail(code);
		else
			relay(depth - 1, code);
	} catch (...) {
		note(depth);
		throw;
	}
}

TRACED void translate(int code)
{
	try {
		relay(4, code);
	} catch (int caught) {
		throw std::range_error(caught % 2 ? "odd" : "even");
	}
}

int main()
{
	for (int i = 0; i < 50; i++) {
		try {
			translate(i);
		} catch (const std::exception &e) {
			note(e.what()[0]);
		}
	}
	std::printf("notes %ld\n", notes);
}
