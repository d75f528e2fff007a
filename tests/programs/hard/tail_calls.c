/* Long chains of direct and indirect tail calls share one return address, and the last one jumps into the C library.
 * flags: none
 * exit: 0
 * calls: ping=3003 pong=3000 dispatch=3000 finish=3
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

int ping(int left, unsigned sum);

static int (*volatile next)(int, unsigned) = ping;

TRACED int finish(unsigned sum)
{
	return printf("sum %u\n", sum);
}

TRACED int dispatch(int left, unsigned sum)
{
	return next(left - 1, sum ^ 0x5a5a);
}

TRACED int pong(int left, unsigned sum)
{
	return dispatch(left, sum * 3 + 1);
}

TRACED int ping(int left, unsigned sum)
{
	if (left == 0)
		return finish(sum);
	return pong(left, sum + left);
}

int main(void)
{
	int printed = 0;

	for (unsigned seed = 0; seed < 3; seed++)
		printed += ping(1000, seed);
	printf("printed %d\n", printed);
	return 0;
}
