/* The program execs itself twice with no environment, first by passing an empty one and then after clearenv.
 * flags: none
 * exit: 3
 * calls: stage=3 work=60
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static volatile int total;

TRACED void work(int amount)
{
	total += amount;
}

TRACED void stage(int number)
{
	for (int i = 0; i < 10 * number; i++)
		work(i);
	printf("stage %d: total %d, marker %s\n", number, total, getenv("MARKER") ? "set" : "unset");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char *second[] = { argv[0], "2", NULL };
	char *third[] = { argv[0], "2", "3", NULL };
	char *empty[] = { NULL };

	stage(argc);
	setenv("MARKER", "1", 1);
	if (argc == 1)
		execve(argv[0], second, empty);
	if (argc == 2 && clearenv() == 0)
		execv(argv[0], third);
	return argc;
}
