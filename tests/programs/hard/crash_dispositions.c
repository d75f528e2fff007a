/* The program sees the default for fault signals however it asks, and its children die of them in the usual ways.
 * flags: none
 * exit: 0
 * calls: die=6 on_fault=1
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static int *volatile nowhere;

TRACED void on_fault(int signal)
{
	write(1, "once\n", 5);
}

TRACED void die(int how)
{
	sigset_t all;

	sigfillset(&all);
	if (how == 0)
		sigprocmask(SIG_BLOCK, &all, NULL);
	if (how == 1)
		sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_fault, .sa_flags = SA_RESETHAND }, NULL);
	if (how == 2)
		abort();
	if (how == 3)
		__builtin_trap();
	if (how == 4)
		kill(getpid(), SIGBUS);
	if (how == 5)
		signal(SIGSEGV, SIG_IGN);
	*nowhere = 1;
}

int main(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	setvbuf(stdout, NULL, _IONBF, 0);
	printf("%d %d\n", signal(SIGSEGV, SIG_DFL) == SIG_DFL, signal(SIGABRT, SIG_IGN) == SIG_DFL);
	for (int how = 0, status; how < 6; how++) {
		if (!fork())
			die(how);
		wait(&status);
		printf("signal %d\n", WTERMSIG(status));
	}
	return 0;
}
