/* A thread that is not the first replaces the program while another is busy, and passes a large environment.
 * flags: -pthread
 * exit: 0
 * calls: replace=1 again=1
 * depths: again=1
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

extern char **environ;
static volatile int total;

TRACED void leaf(void)
{
	total++;
}

TRACED void again(void)
{
	int count = 0;

	for (char **entry = environ; *entry; entry++)
		count++;
	printf("%d variables\n", count);
}

TRACED void *replace(void *path)
{
	static char *environment[3001];

	for (int i = 0; i < 3000; i++)
		environment[i] = "NAME=value";
	execle(path, path, "again", NULL, environment);
	exit(1);
}

int main(int count, char **arguments)
{
	pthread_t thread;

	if (count > 1) {
		again();
		return 0;
	}
	pthread_create(&thread, NULL, replace, arguments[0]);
	for (;;) {
		leaf();
		usleep(10);
	}
}
