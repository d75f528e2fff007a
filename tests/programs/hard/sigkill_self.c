/* The process kills itself with SIGKILL from a nested call, so no exit code of any kind gets to run.
 * flags: none
 * exit: 137
 * calls: work=5000 last_words=1 descend=4 die=1
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static volatile long total;

TRACED void work(int amount)
{
	total += amount;
}

TRACED void last_words(void)
{
	printf("total %ld\n", total);
	fflush(stdout);
}

TRACED void die(pid_t self)
{
	kill(self, SIGKILL);
}

TRACED void descend(int depth, pid_t self)
{
	if (depth > 0)
		descend(depth - 1, self);
	else
		die(self);
	total = 0;
}

int main(void)
{
	for (int i = 0; i < 5000; i++)
		work(i);
	last_words();
	descend(3, getpid());
	return 0;
}
