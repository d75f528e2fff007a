/* Prints the nanoseconds that two readings of the clock take, which no exact tracer can get below. */
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

enum { PAIRS = 10000000 };

int main(void)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < PAIRS; i++)
		__asm__ volatile("" : : "r"(__rdtsc()), "r"(__rdtsc()));
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%f\n", ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / PAIRS);
	return 0;
}
