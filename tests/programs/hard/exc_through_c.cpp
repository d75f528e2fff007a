/* Exceptions leave callbacks of the C library: qsort, pthread_once and dl_iterate_phdr.
 * flags: -pthread
 * exit: 0
 * calls: attempt=60 compare=20 once=20 visit=20 caught=60
 * depths: attempt=1 caught=2
 */
#include <cstdio>
#include <cstdlib>
#include <link.h>
#include <pthread.h>

#define TRACED __attribute__((noinline))

static volatile int total;

extern "C" TRACED int compare(const void *, const void *)
{
	throw 1;
}

extern "C" TRACED void once()
{
	throw 2;
}

extern "C" TRACED int visit(dl_phdr_info *, size_t, void *)
{
	throw 3;
}

extern "C" TRACED void caught(int what)
{
	total += what;
}

extern "C" TRACED void attempt(int kind)
{
	static pthread_once_t control = PTHREAD_ONCE_INIT;
	int numbers[8] = {};

	try {
		if (kind == 0)
			qsort(numbers, 8, sizeof(int), compare);
		else if (kind == 1)
			pthread_once(&control, once);
		else
			dl_iterate_phdr(visit, nullptr);
	} catch (int what) {
		caught(what);
	}
}

int main()
{
	for (int i = 0; i < 60; i++)
		attempt(i % 3);
	std::printf("%d\n", total);
}
