/* Calls are made during thread teardown, from a thread_local destructor and from all four rounds of key destructors.
 * flags: -pthread
 * exit: 0
 * calls: worker=10 drop_object=10 drop_key=40 tally=50
 */
#include <cstdio>
#include <pthread.h>

#define TRACED extern "C" __attribute__((noinline))

static pthread_key_t key;
static long total;

TRACED void tally(long amount)
{
	total += amount;
}

TRACED void drop_object(long weight)
{
	tally(weight * 100);
}

TRACED void drop_key(void *value)
{
	long rounds_left = reinterpret_cast<long>(value);

	tally(rounds_left);
	if (rounds_left > 1)
		pthread_setspecific(key, reinterpret_cast<void *>(rounds_left - 1));
}

struct Local {
	long weight = 0;
	~Local()
	{
		drop_object(weight);
	}
};

static thread_local Local local;

TRACED void *worker(void *)
{
	local.weight = 2;
	pthread_setspecific(key, reinterpret_cast<void *>(4));
	return nullptr;
}

int main()
{
	pthread_key_create(&key, drop_key);
	for (int i = 0; i < 10; i++) {
		pthread_t thread;

		pthread_create(&thread, nullptr, worker, nullptr);
		pthread_join(thread, nullptr);
	}
	std::printf("total %ld\n", total);
}
