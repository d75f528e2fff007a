/* Threads, the first among them, end by pthread_exit from deep down, with clean-up handlers and key destructors.
 * flags: -pthread
 * exit: 0
 * calls: worker=8 dive=36 clean_up=36 destroy=9 last=1
 * depths: worker=0
 */
#include <pthread.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static pthread_key_t key;
static pthread_t first;
static _Atomic int total;

TRACED void clean_up(void *unused)
{
	total++;
}

TRACED void destroy(void *unused)
{
	total += 100;
}

TRACED void dive(int depth)
{
	pthread_setspecific(key, &key);
	pthread_cleanup_push(clean_up, NULL);
	if (depth == 0)
		pthread_exit(NULL);
	dive(depth - 1);
	pthread_cleanup_pop(0);
}

TRACED void *worker(void *unused)
{
	dive(3);
	return NULL;
}

TRACED void *last(void *unused)
{
	pthread_join(first, NULL);
	printf("%d\n", total);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	first = pthread_self();
	pthread_key_create(&key, destroy);
	for (int i = 0; i < 8; i++) {
		pthread_create(&thread, NULL, worker, NULL);
		pthread_join(thread, NULL);
	}
	pthread_create(&thread, NULL, last, NULL);
	dive(3);
}
