/* A timer's handler switches between coroutines, at whatever instruction they are.
 * flags: none
 * exit: 0
 * calls: body=3 middle=15000 leaf=15000
 * depths: body=0 middle=1 leaf=2
 */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <ucontext.h>

#define TRACED __attribute__((noinline))

enum { COUNT = 3, SIZE = 1 << 16 };

static char stacks[COUNT][SIZE];
static ucontext_t home, parked[COUNT];
static volatile int current, counts[COUNT], done[COUNT];
static sigset_t timer;

TRACED void on_timer(int signal)
{
	swapcontext(&parked[current], &home);
}

TRACED void leaf(void)
{
	counts[current]++;
}

TRACED void middle(void)
{
	leaf();
	counts[current]++;
}

TRACED void body(void)
{
	sigprocmask(SIG_UNBLOCK, &timer, NULL);
	for (int i = 0; i < 5000; i++)
		middle();
	sigprocmask(SIG_BLOCK, &timer, NULL);
	done[current] = 1;
}

int main(void)
{
	sigaddset(&timer, SIGALRM);
	sigprocmask(SIG_BLOCK, &timer, NULL);
	signal(SIGALRM, on_timer);
	for (int i = 0; i < COUNT; i++) {
		getcontext(&parked[i]);
		parked[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = SIZE };
		parked[i].uc_link = &home;
		makecontext(&parked[i], body, 0);
	}
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (; !(done[0] && done[1] && done[2]); current = (current + 1) % COUNT)
		if (!done[current])
			swapcontext(&home, &parked[current]);
	printf("%d %d %d\n", counts[0], counts[1], counts[2]);
	return 0;
}
