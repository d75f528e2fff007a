/* 256 functions of one byte lie side by side, and then 256 of three bytes.
 * flags: -Os
 * exit: 0
 * calls: empty_0000=2 empty_0001=2 empty_2000=2 empty_3333=2 same_0000=2 same_2000=2 same_3333=2
 * depths: empty_0000=1 empty_2000=1 empty_3333=1 same_0000=1 same_2000=1 same_3333=1
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

#define FOUR(make, n) make(n##0) make(n##1) make(n##2) make(n##3)
#define SIXTEEN(make, n) FOUR(make, n##0) FOUR(make, n##1) FOUR(make, n##2) FOUR(make, n##3)
#define QUARTER(make, n) SIXTEEN(make, n##0) SIXTEEN(make, n##1) SIXTEEN(make, n##2) SIXTEEN(make, n##3)
#define ALL(make) QUARTER(make, 0) QUARTER(make, 1) QUARTER(make, 2) QUARTER(make, 3)
#define EMPTY(n)                    \
	TRACED void empty_##n(void) \
	{                           \
	}
#define SAME(n)                    \
	TRACED int same_##n(int x) \
	{                          \
		return x;          \
	}
#define ROW(n) { empty_##n, same_##n },

ALL(EMPTY)
ALL(SAME)

/* The linker puts this section behind the run. */
__attribute__((section(".text.last"))) TRACED void show(int total)
{
	printf("%d in all\n", total);
	fflush(stdout);
}

static volatile struct {
	void (*empty)(void);
	int (*same)(int);
} rows[] = { ALL(ROW) };

int main(void)
{
	int total = 0;

	for (int i = 0; i < 512; i++) {
		rows[i % 256].empty();
		total += rows[i % 256].same(i);
	}
	show(total);
	return 0;
}
