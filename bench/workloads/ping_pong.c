/* Nothing but context switches: two threads on one CPU pass a byte to and fro N times. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

int main(int argc, char **argv)
{
	cpu_set_t one = { 0 };
	pthread_t thread;
	char byte = 0;

	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back) ||
	    pthread_create(&thread, NULL, echo, NULL))
		return 1;
	for (long left = argc > 1 ? atol(argv[1]) : 100000; left > 0; left--)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			return 1;
	close(there[1]);
	return pthread_join(thread, NULL);
}
