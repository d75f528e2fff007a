/* Two thousand short-lived threads with small stacks each make a handful of calls and exit.
 * flags: -pthread
 * exit: 0
 * calls: worker=2000 contribute=10000
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

enum { BATCHES = 100, BATCH_SIZE = 20 };

static atomic_long total;

TRACED void contribute(long amount)
{
	total += amount;
}

TRACED void *worker(void *id)
{
	for (int i = 0; i < 5; i++)
		contribute((long)id + i);
	return NULL;
}

int main(void)
{
	pthread_t threads[BATCH_SIZE];
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 32 * 1024);
	for (long batch = 0; batch < BATCHES; batch++) {
		for (long i = 0; i < BATCH_SIZE; i++)
			if (pthread_create(&threads[i], &attr, worker, (void *)(batch + i)))
				return 1;
		for (int i = 0; i < BATCH_SIZE; i++)
			pthread_join(threads[i], NULL);
	}
	printf("total %ld\n", (long)total);
	return 0;
}
