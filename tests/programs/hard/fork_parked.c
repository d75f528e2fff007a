/* A child resumes a coroutine that was parked before the fork.
 * flags: none
 * exit: 0
 * calls: body=1 step=1 leaf=2
 * depths: body=0 step=1 leaf=2
 */
#include <stdio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static char stack[1 << 16];
static ucontext_t home, coroutine;
static volatile int total;

TRACED void leaf(void)
{
	total++;
}

TRACED void step(void)
{
	swapcontext(&coroutine, &home);
	leaf();
	total++;
}

TRACED void body(void)
{
	step();
	total++;
}

int main(void)
{
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &home;
	makecontext(&coroutine, body, 0);
	swapcontext(&home, &coroutine);
	fork();
	wait(NULL);
	swapcontext(&home, &coroutine);
	printf("%d\n", total);
	return 0;
}
