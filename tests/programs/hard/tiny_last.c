/* An empty function is the last in the program's code.
 * flags: -Os
 * exit: 0
 * calls: first=10 last=10
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

void first(void), last(void);

int main(void)
{
	void (*volatile functions[])(void) = { first, last };

	for (int i = 0; i < 20; i++)
		functions[i % 2]();
	puts("done");
	return 0;
}

TRACED void first(void)
{
}

TRACED void last(void)
{
}
