/* Rounds of recursion, sorting and formatting, each ending in a system call. The int3 tells a stepper to start. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) static long fib(long n)
{
	if (n < 2)
		return n;

	long a = fib(n - 1), b = fib(n - 2);
	sink = a;
	return a + b;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

__attribute__((noipa)) static void one_round(void)
{
	int numbers[100];
	char text[32];

	sink = fib(13);
	for (int i = 0; i < 100; i++)
		numbers[i] = i * 7919 % 101;
	qsort(numbers, 100, sizeof(*numbers), compare);
	for (int i = 0; i < 10; i++)
		sink = snprintf(text, sizeof(text), "%d: %x", i, numbers[i]);
}

int main(void)
{
	for (int i = 0; i < 3; i++) {
		one_round();
		if (i == 1)
			__asm__ volatile("int3");
		sink = getppid();
	}
	_exit(0);
}
