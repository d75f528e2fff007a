/* A function that realigns its stack and has a variable frame reads its return address.
 * flags: none
 * exit: 0
 * calls: caller=1 who_called=1
 */
#include <stdint.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static volatile int length = 24;

TRACED void fill(char *aligned, char *variable)
{
	__asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
}

TRACED void *who_called(void)
{
	_Alignas(64) char aligned[64];
	char variable[length];

	fill(aligned, variable);
	return __builtin_return_address(0);
}

TRACED int caller(void)
{
	return (uintptr_t)who_called() - (uintptr_t)caller < 256;
}

int main(void)
{
	printf("in its caller: %d\n", caller());
	return 0;
}
