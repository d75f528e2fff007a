#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) volatile unsigned short demo_##name##_semaphore __attribute__((section(".probes")))
SEMAPHORE(first);
SEMAPHORE(second);
SEMAPHORE(guarded);
SEMAPHORE(branch);
SEMAPHORE(operands);
SEMAPHORE(leaf);

volatile int sink;
int counts[4] = { 10, 11, 12, 13 };

__attribute__((noinline)) void adjacent(int n)
{
	STAP_PROBE1(demo, first, n);
	STAP_PROBE(demo, second);
}

__attribute__((noinline)) void branching(int n)
{
	sink = n;
	if (n & 1)
		STAP_PROBE(demo, branch);
	sink++;
}

__attribute__((noinline)) void operands(int *array, long index, short small, double real)
{
	STAP_PROBE5(demo, operands, -5, array[index], counts[1], small, real);
}

/* Its array lies below the stack pointer. */
__attribute__((noinline)) long leaf(long n)
{
	volatile long local[12];
	long sum = 0;

	for (int i = 0; i < 12; i++)
		local[i] = n + i;
	STAP_PROBE1(demo, leaf, local[3]);
	for (int i = 0; i < 12; i++)
		sum += local[i];
	return sum;
}

int main(int count, char **arguments)
{
	adjacent(-count);
	for (int i = 0; i < 6 * count; i++)
		branching(i);
	operands(counts, count + 1, -count - 1, count / 4.0);
	if (demo_guarded_semaphore)
		STAP_PROBE(demo, guarded);
	printf("%ld\n", leaf(count * 100));
}
