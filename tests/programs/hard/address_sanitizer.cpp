/* A build with AddressSanitizer allocates, throws, jumps and starts a thread, and is checked for leaks at its end.
 * flags: -fsanitize=address -pthread
 * exit: 0
 * calls: fill=41 fail=20 jump=20 worker=1
 * depths: fail=1 jump=1
 */
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <pthread.h>

#define TRACED __attribute__((noinline))

static std::jmp_buf env;
static volatile int total;

extern "C" TRACED void fill(char *room, int size)
{
	std::memset(room, 1, size);
	total += room[size - 1];
}

extern "C" TRACED void fail()
{
	char room[100];
	fill(room, sizeof(room));
	throw 1;
}

extern "C" TRACED void jump()
{
	char room[200];
	fill(room, sizeof(room));
	std::longjmp(env, 1);
}

extern "C" TRACED void *worker(void *)
{
	char *room = new char[64];
	fill(room, 64);
	delete[] room;
	return nullptr;
}

int main()
{
	pthread_t thread;

	for (volatile int i = 0; i < 20; i++) {
		try {
			fail();
		} catch (int) {
			total++;
		}
		if (!setjmp(env))
			jump();
	}
	pthread_create(&thread, nullptr, worker, nullptr);
	pthread_join(thread, nullptr);
	std::printf("%d\n", total);
}
