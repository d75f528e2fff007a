/* An ifunc resolver runs while the loader is still relocating, and later calls reach its choice through the PLT.
 * flags: none
 * exit: 0
 * calls: scale_by_shift=100 use_scale=100
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

typedef long scale_fn(long);

static volatile int prefer_shift = 1;
static volatile long shifts, products;

TRACED long scale_by_shift(long value)
{
	shifts++;
	return value << 3;
}

TRACED long scale_by_product(long value)
{
	products++;
	return value * 8;
}

scale_fn *choose_scale(void)
{
	return prefer_shift ? scale_by_shift : scale_by_product;
}

long scale(long value) __attribute__((ifunc("choose_scale")));

TRACED long use_scale(long value)
{
	return scale(value) + 1;
}

int main(void)
{
	long sum = 0;

	for (long value = 0; value < 100; value++)
		sum += use_scale(value);
	printf("sum %ld, shifts %ld, products %ld\n", sum, shifts, products);
	return 0;
}
