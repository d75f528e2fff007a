/* The program switches stacks many times before each fork, so a child arrives while the recorder reads a switch.
 * flags: none
 * exit: 0
 * calls: split=100 leaf=100
 * depths: split=1 leaf=2
 */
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

TRACED void body(void)
{
	for (;;)
		swapcontext(&coroutine, &home);
}

TRACED void split(void)
{
	if (!fork()) {
		leaf();
		_exit(0);
	}
	total++;
}

int main(void)
{
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&coroutine, body, 0);
	for (int i = 0; i < 100; i++) {
		for (int j = 0; j < 300; j++)
			swapcontext(&home, &coroutine);
		split();
	}
	while (wait(NULL) > 0)
		total++;
	return 0;
}
