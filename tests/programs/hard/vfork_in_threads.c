/* Threads call vfork at the same time, and each child makes calls before it ends.
 * flags: -pthread
 * exit: 0
 * calls: spawn=400 in_child=400 leaf=4400
 * depths: spawn=1 in_child=2
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static _Atomic int total;

TRACED void leaf(void)
{
	total++;
}

TRACED void in_child(void)
{
	for (int i = 0; i < 10; i++)
		leaf();
	_exit(0);
}

TRACED void spawn(void)
{
	pid_t pid = vfork();

	if (!pid)
		in_child();
	waitpid(pid, NULL, 0);
	leaf();
}

TRACED void *worker(void *unused)
{
	for (int i = 0; i < 100; i++)
		spawn();
	return NULL;
}

int main(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	printf("%d\n", total);
	return 0;
}
