/* Functions read the return addresses of their callers, and of their callers' callers.
 * flags: -fno-omit-frame-pointer
 * exit: 0
 * calls: top=10 middle=10 low=10 one_up=10 two_up=10 after=10
 * depths: top=1 middle=2 low=3 one_up=4 two_up=4 after=2
 */
#include <stdint.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static void *volatile seen[2];
static volatile int count;

TRACED void one_up(void)
{
	seen[0] = __builtin_return_address(1);
}

TRACED void two_up(void)
{
	seen[1] = __builtin_return_address(2);
}

TRACED void after(void)
{
	count++;
}

TRACED void low(void)
{
	one_up();
	two_up();
	count++;
}

TRACED void middle(void)
{
	low();
	count++;
}

TRACED void top(void)
{
	middle();
	after();
	count++;
}

int main(void)
{
	for (int i = 0; i < 10; i++)
		top();
	printf("%ld %ld\n", (long)((uintptr_t)seen[0] - (uintptr_t)middle),
	       (long)((uintptr_t)seen[1] - (uintptr_t)top));
	return 0;
}
