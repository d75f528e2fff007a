/* Exceptions are caught in several threads at once, and thrown again in the first.
 * flags: -pthread
 * exit: 0
 * calls: fail=200 collect=200 rethrow=200 caught=200
 * depths: rethrow=1 caught=2
 */
#include <cstdio>
#include <exception>
#include <thread>

#define TRACED __attribute__((noinline))

static std::exception_ptr errors[4][50];
static volatile int total;

extern "C" TRACED void fail(int what)
{
	throw what;
}

extern "C" TRACED void collect(std::exception_ptr *error, int what)
{
	try {
		fail(what);
	} catch (...) {
		*error = std::current_exception();
	}
}

extern "C" TRACED void caught(int what)
{
	total += what;
}

extern "C" TRACED void rethrow(std::exception_ptr *error)
{
	try {
		std::rethrow_exception(*error);
	} catch (int what) {
		caught(what);
	}
}

int main()
{
	std::thread threads[4];

	for (int t = 0; t < 4; t++)
		threads[t] = std::thread([t] {
			for (int i = 0; i < 50; i++)
				collect(&errors[t][i], t + i);
		});
	for (int t = 0; t < 4; t++) {
		threads[t].join();
		for (auto &error : errors[t])
			rethrow(&error);
	}
	std::printf("%d\n", total);
}
