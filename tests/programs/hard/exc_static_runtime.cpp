/* Exceptions pass destructors in a program that carries its own copies of libstdc++ and of the unwinder.
 * flags: -static-libstdc++ -static-libgcc
 * exit: 0
 * calls: attempt=50 dive=200 cleaned=200 caught=50
 * depths: attempt=1 caught=2
 */
#include <cstdio>
#include <stdexcept>

#define TRACED __attribute__((noinline))

static volatile int total;

extern "C" TRACED void cleaned()
{
	total += 1;
}

extern "C" TRACED void caught(const char *what)
{
	total += *what;
}

struct guard {
	~guard()
	{
		cleaned();
	}
};

extern "C" TRACED void dive(int depth)
{
	guard held;

	if (depth == 0)
		throw std::runtime_error("bottom");
	dive(depth - 1);
}

extern "C" TRACED void attempt()
{
	try {
		dive(3);
	} catch (const std::exception &error) {
		caught(error.what());
	}
}

int main()
{
	for (int i = 0; i < 50; i++)
		attempt();
	std::printf("%d\n", total);
}
