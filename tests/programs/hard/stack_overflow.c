/* Runaway recursion exhausts the stack three times, and a handler on an alternate stack jumps back to carry on.
 * flags: none
 * exit: 0
 * calls: attempt=3 on_overflow=3 carry_on=30
 * depths: attempt=1 carry_on=2
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#define TRACED __attribute__((noinline))

static sigjmp_buf env;
static char alternate[64 * 1024];
static volatile int endless = 1, total;

TRACED void on_overflow(int sig)
{
	siglongjmp(env, sig);
}

TRACED void runaway(void)
{
	if (endless)
		runaway();
	total = -1;
}

TRACED void carry_on(int amount)
{
	total += amount;
}

TRACED void attempt(void)
{
	if (sigsetjmp(env, 1) == 0)
		runaway();
	for (int i = 0; i < 10; i++)
		carry_on(i);
}

int main(void)
{
	stack_t stack = { .ss_sp = alternate, .ss_size = sizeof alternate };
	struct sigaction action = { .sa_handler = on_overflow, .sa_flags = SA_ONSTACK };
	struct rlimit limit = { 512 * 1024, 512 * 1024 };

	setrlimit(RLIMIT_STACK, &limit);
	sigaltstack(&stack, NULL);
	sigaction(SIGSEGV, &action, NULL);
	for (int i = 0; i < 3; i++)
		attempt();
	printf("total %d\n", total);
	return 0;
}
