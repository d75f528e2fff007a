/* Four busy threads fork at the same time, and each child returns from a call that only its parent entered.
 * flags: -pthread
 * exit: 0
 * calls: worker=4 split=20 parent_work=10000 child_work=200
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static atomic_long work_done, forks, statuses;
static volatile int child_total;

TRACED void parent_work(void)
{
	work_done++;
}

TRACED void child_work(int amount)
{
	child_total += amount;
}

TRACED pid_t split(void)
{
	pid_t pid = fork();

	forks++;
	return pid;
}

TRACED void *worker(void *unused)
{
	for (int round = 0; round < 5; round++) {
		pid_t pid = split();
		int status;

		if (pid == 0) {
			for (int i = 0; i < 10; i++)
				child_work(i);
			_exit(child_total);
		}
		for (int i = 0; i < 500; i++)
			parent_work();
		if (waitpid(pid, &status, 0) == pid && WIFEXITED(status))
			statuses += WEXITSTATUS(status);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	printf("forks %ld, work %ld, statuses %ld\n", (long)forks, (long)work_done, (long)statuses);
	return 0;
}
