/* Functions end in conditional jumps to each other and to the C library, where the compiler makes those.
 * flags: -Os
 * exit: 0
 * calls: maybe=100 target=50 maybe_print=100 after=100
 * depths: maybe=1 target=2 after=1
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

static volatile int total;

TRACED void target(int n)
{
	total += n;
}

TRACED void maybe(int n)
{
	if (n & 1)
		target(n);
}

TRACED void maybe_print(const char *text)
{
	if (text)
		puts(text);
}

TRACED void after(void)
{
	total++;
}

int main(void)
{
	for (int i = 0; i < 100; i++) {
		maybe(i);
		maybe_print(i % 25 ? NULL : "text");
		after();
	}
	printf("%d\n", total);
	return 0;
}
