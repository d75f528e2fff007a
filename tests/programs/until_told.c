/* Makes `count` calls and says so, waits for a line or the end of its input, and does both again. */
#include <stdio.h>
#include <stdlib.h>

static volatile long total;

__attribute__((noinline)) void work(long amount)
{
	total += amount;
}

__attribute__((noinline)) void batch(long count)
{
	for (long i = 0; i < count; i++)
		work(i);
	printf("done %ld\n", total);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	batch(atol(argv[1]));
	getchar();
	batch(atol(argv[argc - 1]));
	return 0;
}
