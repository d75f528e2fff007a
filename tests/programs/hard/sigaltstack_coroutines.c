/* Coroutines get their stacks from a signal handler on an alternate stack, and are switched by longjmp, as in GNU Pth.
 * flags: -U_FORTIFY_SOURCE
 * exit: 0
 * calls: body=3 step=60 yield=60 leaf=57 resume=60
 * depths: resume=1
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

enum { COUNT = 3, SIZE = 65536 };

static char stacks[COUNT][SIZE];
static jmp_buf home, parked[COUNT];
static volatile int current, total;

TRACED void leaf(void)
{
	total++;
}

TRACED void yield(void)
{
	if (!_setjmp(parked[current]))
		_longjmp(home, 1);
}

TRACED void step(void)
{
	yield();
	leaf();
	total++;
}

TRACED void body(void)
{
	for (;;)
		step();
}

TRACED void trampoline(int signal)
{
	if (_setjmp(parked[current]))
		body();
}

TRACED void resume(int which)
{
	current = which;
	if (!_setjmp(home))
		_longjmp(parked[which], 1);
}

int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = trampoline, .sa_flags = SA_ONSTACK }, NULL);
	for (current = 0; current < COUNT; current++) {
		sigaltstack(&(stack_t){ .ss_sp = stacks[current], .ss_size = SIZE }, NULL);
		raise(SIGUSR1);
	}
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	for (int i = 0; i < 60; i++)
		resume(i % COUNT);
	printf("%d\n", total);
	return 0;
}
