/* Eight 256-bit vectors are passed and one is returned in ymm registers, over enough calls to fill any buffer.
 * flags: -mavx
 * exit: 0
 * calls: blend=100000 spread=100000
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

typedef double quad __attribute__((vector_size(32)));

TRACED quad spread(double x)
{
	return (quad){ x, x + 1, x + 2, x + 3 };
}

TRACED quad blend(quad a, quad b, quad c, quad d, quad e, quad f, quad g, quad h)
{
	return a + b + c + d + e + f + g + h;
}

int main(void)
{
	int wrong = 0;

	for (int i = 0; i < 100000; i++) {
		quad v = spread(i);
		quad sum = blend(v, v * 2, v * 3, v * 4, v * 5, v * 6, v * 7, v * 8);

		for (int lane = 0; lane < 4; lane++)
			wrong += sum[lane] != 36.0 * (i + lane);
	}
	printf("wrong lanes %d\n", wrong);
	return 0;
}
