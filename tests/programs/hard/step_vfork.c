/* A traced handler runs between the call of vfork and its system call. The child's calls must stay its own.
 * flags: none
 * exit: 0
 * calls: spawn=3 in_child=3 after=3
 * depths: spawn=1 after=2 in_child=2
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static volatile int count, parent;

TRACED void on_step(int signal, siginfo_t *info, void *context)
{
	count++;
}

TRACED void in_child(void)
{
	_exit(0);
}

TRACED void after(void)
{
	wait(NULL);
	count++;
}

TRACED void spawn(void)
{
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
	if (!vfork())
		in_child();
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~0x100UL);
	after();
	count++;
}

int main(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO }, NULL);
	for (int i = 0; i < 3; i++)
		spawn();
	puts("done");
	return 0;
}
