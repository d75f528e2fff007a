/* A single-stepping handler leaves by siglongjmp after more instructions each time.
 * flags: none
 * exit: 0
 * calls: attempt=50 landed=50
 * depths: attempt=1 landed=2 work=2 leaf=3
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static sigjmp_buf env;
static volatile int steps_left, count, landings;

TRACED void on_step(int signal)
{
	if (--steps_left == 0)
		siglongjmp(env, 1);
}

TRACED void leaf(void)
{
	count++;
}

TRACED void work(void)
{
	leaf();
	count++;
}

TRACED void landed(void)
{
	landings++;
}

TRACED void attempt(int steps)
{
	steps_left = steps;
	if (sigsetjmp(env, 1) == 0) {
		__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
		for (;;)
			work();
	}
	landed();
	count++;
}

int main(void)
{
	signal(SIGTRAP, on_step);
	for (int steps = 1; steps <= 1050; steps += 21)
		attempt(steps);
	printf("%d landings\n", landings);
	return 0;
}
