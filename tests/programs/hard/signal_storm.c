/* A fast interval timer interrupts a tight loop of calls at arbitrary instructions, and its handler makes calls too.
 * flags: none
 * exit: 0
 * calls: step=200000 tick=1000
 */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#define TRACED __attribute__((noinline))

static volatile sig_atomic_t ticks;
static volatile unsigned long state = 1, spins;

TRACED void tick(void)
{
	ticks++;
}

TRACED void on_alarm(int sig)
{
	if (sig == SIGALRM && ticks < 1000)
		tick();
}

TRACED void step(void)
{
	state = state * 31 + 7;
}

TRACED void spin(void)
{
	spins++;
}

int main(void)
{
	struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };
	struct itimerval fast = { { 0, 100 }, { 0, 100 } }, off = { { 0, 0 }, { 0, 0 } };

	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &fast, NULL);
	for (int i = 0; i < 200000; i++)
		step();
	for (unsigned i = 0; ticks < 1000; i++)
		if (i % 256 == 0)
			spin();
	setitimer(ITIMER_REAL, &off, NULL);
	printf("state %lu, ticks %d\n", state, (int)ticks);
	return 0;
}
