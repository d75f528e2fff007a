/* Busy threads are cancelled at any instruction, and each still runs its clean-up.
 * flags: -pthread -fexceptions
 * exit: 0
 * calls: worker=40 clean_up=40
 * depths: worker=0 spin=1 middle=2 leaf=3
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static sem_t running;
static volatile int count, cleaned;

TRACED void clean_up(void *unused)
{
	cleaned++;
}

TRACED void leaf(void)
{
	count++;
}

TRACED void middle(void)
{
	leaf();
	count++;
}

TRACED void spin(void)
{
	middle();
	sem_post(&running);
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;;)
		middle();
}

static void (*volatile spinner)(void) = spin;

TRACED void *worker(void *unused)
{
	pthread_cleanup_push(clean_up, NULL);
	spinner();
	pthread_cleanup_pop(0);
	return NULL;
}

int main(void)
{
	sem_init(&running, 0, 0);
	for (int i = 0; i < 40; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, worker, NULL);
		sem_wait(&running);
		pthread_cancel(thread);
		pthread_join(thread, NULL);
	}
	printf("%d cleaned\n", cleaned);
	return 0;
}
