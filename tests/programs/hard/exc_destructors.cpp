/* Destructors run by an unwinding exception make calls and throw and catch exceptions of their own.
 * flags: none
 * exit: 0
 * calls: descend=80 release=80 stumble=80 after=20
 * depths: after=1
 */
#include <cstdio>

#define TRACED extern "C" __attribute__((noinline))

static unsigned long history;

TRACED void stumble(int id)
{
	throw static_cast<long>(id);
}

TRACED void release(int id)
{
	try {
		stumble(id);
	} catch (long value) {
		history = history * 7 + value;
	}
}

struct Guard {
	int id;
	~Guard()
	{
		release(id);
	}
};

TRACED void descend(int depth)
{
	Guard guard{ depth };

	if (depth == 0)
		throw "bottom";
	descend(depth - 1);
}

TRACED void after(const char *reason)
{
	history += reason[0];
}

int main()
{
	for (int i = 0; i < 20; i++) {
		try {
			descend(3);
		} catch (const char *reason) {
			after(reason);
		}
	}
	std::printf("history %lu\n", history);
}
