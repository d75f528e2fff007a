/* Coroutines are dropped half way, and new ones start on the same stack, which is an array in an open frame.
 * flags: none
 * exit: 0
 * calls: body=200 dive=600 leaf=300 run=200
 * depths: body=0 run=1
 */
#include <stdio.h>
#include <ucontext.h>

#define TRACED __attribute__((noinline))

static ucontext_t home, coroutine;
static volatile int total;

TRACED void leaf(void)
{
	total++;
}

TRACED void dive(int depth)
{
	if (depth)
		dive(depth - 1);
	else
		swapcontext(&coroutine, &home);
	leaf();
	total++;
}

TRACED void body(void)
{
	dive(2);
	total++;
}

TRACED void run(int finish)
{
	char stack[1 << 15];

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &home;
	makecontext(&coroutine, body, 0);
	swapcontext(&home, &coroutine);
	if (finish)
		swapcontext(&home, &coroutine);
}

int main(void)
{
	for (int i = 0; i < 200; i++)
		run(i % 2);
	printf("%d\n", total);
	return 0;
}
