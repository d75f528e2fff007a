/* Handlers interrupt each other on an alternate stack, in a thread whose own stack lies below it, and jump within it.
 * flags: -pthread
 * exit: 0
 * calls: worker=1 poke=20 on_outer=20 on_inner=20 leaf=20 after=20
 * depths: worker=0 poke=1 on_outer=3 on_inner=5 leaf=4 after=2
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

enum { SIZE = 1 << 18 };

static _Alignas(4096) char stacks[2][SIZE];
static sigjmp_buf env;
static volatile int total;

TRACED void leaf(void)
{
	total++;
}

TRACED void after(void)
{
	total += 2;
}

TRACED void on_inner(int signal)
{
	if (total & 1)
		siglongjmp(env, 1);
}

TRACED void on_outer(int signal)
{
	if (!sigsetjmp(env, 1))
		raise(SIGUSR2);
	leaf();
	total += 2;
}

TRACED void poke(void)
{
	raise(SIGUSR1);
	after();
	total += 2;
}

TRACED void *worker(void *unused)
{
	sigaltstack(&(stack_t){ .ss_sp = stacks[1], .ss_size = SIZE }, NULL);
	for (int i = 0; i < 20; i++)
		poke();
	return NULL;
}

int main(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_outer, .sa_flags = SA_ONSTACK }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_inner, .sa_flags = SA_ONSTACK }, NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stacks[0], SIZE);
	pthread_create(&thread, &attributes, worker, NULL);
	pthread_join(thread, NULL);
	printf("%d\n", total);
	return 0;
}
