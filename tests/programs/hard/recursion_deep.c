/* A recursion goes one hundred thousand calls deep and returns all the way.
 * flags: none
 * exit: 0
 * calls: descend=100000 bottom=1
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

static volatile unsigned long history;

TRACED void bottom(void)
{
	history = 1;
}

TRACED void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		bottom();
	history = history * 3 + depth;
}

int main(void)
{
	descend(100000);
	printf("history %lu\n", history);
	return 0;
}
