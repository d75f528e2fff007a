/* Threads are cancelled while blocked, and the forced unwind must reach every destructor and cleanup handler.
 * flags: -pthread
 * exit: 0
 * calls: worker=5 hold=5 block_forever=5 cleanup=10
 */
#include <cstdio>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define TRACED extern "C" __attribute__((noinline))

static sem_t ready;

TRACED void cleanup(void *what)
{
	std::printf("cleanup %s\n", static_cast<char *>(what));
}

struct Resource {
	char name[8] = "object";
	~Resource()
	{
		cleanup(name);
	}
};

TRACED void block_forever()
{
	sem_post(&ready);
	for (;;)
		pause();
}

TRACED void hold()
{
	Resource resource;

	block_forever();
}

TRACED void *worker(void *)
{
	char name[] = "handler";

	pthread_cleanup_push(cleanup, name);
	hold();
	pthread_cleanup_pop(0);
	return nullptr;
}

int main()
{
	sem_init(&ready, 0, 0);
	for (int i = 0; i < 5; i++) {
		pthread_t thread;
		void *result;

		pthread_create(&thread, nullptr, worker, nullptr);
		sem_wait(&ready);
		pthread_cancel(thread);
		pthread_join(thread, &result);
		std::printf("cancelled %d\n", result == PTHREAD_CANCELED);
	}
}
