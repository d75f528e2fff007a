/* A child takes a signal on the alternate stack that it inherited, which lies above its open calls.
 * flags: none
 * exit: 0
 * calls: poke=2 on_signal=2 after=2
 * depths: poke=1 on_signal=3 after=2
 */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static volatile int total;

TRACED void on_signal(int signal)
{
	total++;
}

TRACED void after(void)
{
	total++;
}

TRACED void poke(void)
{
	raise(SIGUSR1);
	after();
	total++;
}

int main(void)
{
	char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK }, NULL);
	fork();
	wait(NULL);
	poke();
	printf("%d\n", total);
	return 0;
}
