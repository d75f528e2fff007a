/* Functions of one to four bytes are packed with no padding, leaving no room for a five-byte jump.
 * flags: -Os
 * exit: 0
 * calls: nothing=100 zero=100 same=100 next=100 load=100 forward=100
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

TRACED void nothing(void)
{
}

TRACED int zero(void)
{
	return 0;
}

TRACED int same(int x)
{
	return x;
}

TRACED int next(int x)
{
	return x + 1;
}

TRACED int load(const int *p)
{
	return *p;
}

TRACED int forward(int (*target)(void))
{
	return target();
}

static volatile struct {
	void (*nothing)(void);
	int (*same)(int), (*next)(int), (*load)(const int *), (*forward)(int (*)(void));
} call = { nothing, same, next, load, forward };

int main(void)
{
	int sum = 0;

	for (int i = 0; i < 100; i++) {
		call.nothing();
		sum += call.same(i) + call.next(i) + call.load(&i) + call.forward(zero);
	}
	printf("sum %d\n", sum);
	return 0;
}
