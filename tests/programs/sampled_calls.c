/* Each part runs for a fixed CPU time, so a busy machine does not change the number of its samples. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
static volatile long sink;

static long milliseconds(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

#define FOR(time) for (long end = milliseconds() + time; milliseconds() < end;)

APART void hidden_leaf(void)
{
	for (int i = 0; i < 200000; i++)
		sink++;
}

APART void hidden_middle(void)
{
	hidden_leaf();
	sink++;
}

APART void in_thread(void)
{
	FOR(100) hidden_middle();
}

APART void in_child(void)
{
	FOR(100) hidden_leaf();
}

APART void in_library(void)
{
	char text[400];
	FOR(100) for (int i = 0; i < 100; i++) snprintf(text, 400, "%.300f", 1e300 / (i + 1));
}

APART void tiny(void)
{
	sink++;
}

APART void in_hooks(void)
{
	FOR(60) for (int i = 0; i < 10000; i++) tiny();
}

static void *start(void *unused)
{
	in_thread();
	return unused;
}

int main(void)
{
	pthread_t thread;
	if (!fork()) {
		in_child();
		_exit(0);
	}
	pthread_create(&thread, NULL, start, NULL);
	in_library();
	in_hooks();
	pthread_join(thread, NULL);
	wait(NULL);
	puts("done");
}
