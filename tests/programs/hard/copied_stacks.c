/* Coroutines share one stack, which is copied out and in at each switch. Each is parked at a different depth.
 * flags: none
 * exit: 0
 * calls: body=3 shallow=20 deep=10 wrapper=10 yield=30 in_shallow=18 in_deep=9
 * depths: body=0 shallow=1 wrapper=1 deep=2 in_shallow=2 in_deep=3
 */
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#define TRACED __attribute__((noinline))

enum { COUNT = 3, SIZE = 32768 };

static char shared[SIZE], copies[COUNT][SIZE];
static ucontext_t home, parked[COUNT];
static volatile int current, total;

TRACED void yield(void)
{
	swapcontext(&parked[current], &home);
	total++;
}

TRACED void in_shallow(void)
{
	total += 2;
}

TRACED void in_deep(void)
{
	total += 3;
}

TRACED void shallow(void)
{
	yield();
	in_shallow();
	total++;
}

TRACED void deep(void)
{
	yield();
	in_deep();
	total++;
}

TRACED void wrapper(void)
{
	deep();
	total++;
}

TRACED void body(void)
{
	for (;;)
		current == 1 ? wrapper() : shallow();
}

int main(void)
{
	for (int i = 0; i < 30; i++) {
		current = i % COUNT;
		memcpy(shared, copies[current], SIZE);
		if (i < COUNT) {
			getcontext(&parked[i]);
			parked[i].uc_stack = (stack_t){ .ss_sp = shared, .ss_size = SIZE };
			makecontext(&parked[i], body, 0);
		}
		swapcontext(&home, &parked[current]);
		memcpy(copies[current], shared, SIZE);
	}
	printf("%d\n", total);
	return 0;
}
