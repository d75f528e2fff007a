/* Frames are realigned, grow in a loop and take arguments on the stack.
 * flags: -mstackrealign
 * exit: 0
 * calls: aligned=20 growing=20 leaf=120
 * depths: aligned=1 growing=2 leaf=3
 */
#include <alloca.h>
#include <stdint.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static volatile long total;

TRACED void leaf(char *room)
{
	total += (uintptr_t)room % 16;
}

TRACED void growing(char *outer, long a, long b, long c, long d, long e, long f, long size)
{
	_Alignas(256) char room[256];

	leaf(room);
	for (int i = 0; i < 5; i++)
		leaf(alloca(size));
	total += (long)((uintptr_t)outer % 4096 + (uintptr_t)room % 256) + a + b + c + d + e + f;
}

TRACED void aligned(long n)
{
	_Alignas(4096) char room[4096];

	growing(room, n, n, n, n, n, total, n * 5000 + 16);
	total++;
}

int main(void)
{
	for (int i = 0; i < 20; i++)
		aligned(i);
	printf("%ld\n", total);
	return 0;
}
