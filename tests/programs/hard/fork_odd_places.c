/* The program forks in a signal handler on an alternate stack, and in a coroutine, and the children return from both.
 * flags: none
 * exit: 0
 * calls: on_signal=1 body=1 split=2 after=3 in_body=2
 * depths: after=1 in_body=1
 */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static char signal_stack[1 << 16], stack[1 << 16];
static ucontext_t home, coroutine;
static volatile int is_child, total;

TRACED void split(void)
{
	is_child = !fork();
	wait(NULL);
}

TRACED void on_signal(int signal)
{
	split();
	total++;
}

TRACED void in_body(void)
{
	total++;
}

TRACED void body(void)
{
	split();
	swapcontext(&coroutine, &home);
	in_body();
	total++;
}

TRACED void after(void)
{
	printf("%d %d\n", is_child, total);
	fflush(stdout);
}

int main(void)
{
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
	if (!is_child) {
		getcontext(&coroutine);
		coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
		coroutine.uc_link = &home;
		makecontext(&coroutine, body, 0);
		swapcontext(&home, &coroutine);
		swapcontext(&home, &coroutine);
	}
	after();
	return 0;
}
