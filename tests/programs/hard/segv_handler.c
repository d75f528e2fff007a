/* The program repairs faults in its own SIGSEGV handler, then restores the action it found and crashes for real.
 * flags: none
 * exit: 139
 * calls: store=21 on_fault=20 unlock=20
 */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#define TRACED __attribute__((noinline))

static void *page;
static volatile int repairs;

TRACED void unlock(void)
{
	mprotect(page, 1, PROT_READ | PROT_WRITE);
	repairs++;
}

TRACED void on_fault(int sig, siginfo_t *info, void *context)
{
	(void)context;
	if (sig == SIGSEGV && info->si_addr == page)
		unlock();
}

TRACED void store(volatile int *where, int value)
{
	*where = value;
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO }, previous;

	page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &action, &previous);
	for (int i = 0; i < 20; i++) {
		store(page, i);
		mprotect(page, 1, PROT_NONE);
	}
	printf("repairs %d\n", repairs);
	fflush(stdout);
	sigaction(SIGSEGV, &previous, NULL);
	store(page, -1);
	return 0;
}
