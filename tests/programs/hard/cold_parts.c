/* Unlikely paths are split into .cold symbols that are reached by a jump in mid-frame and jump back afterwards.
 * flags: none
 * exit: 0
 * calls: process=1000 complain=20 adjust=1000
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

static volatile long complaints, adjustments;

TRACED __attribute__((cold)) void complain(long value, long detail)
{
	complaints += value + detail;
}

TRACED long adjust(long value)
{
	adjustments += value;
	return value % 13;
}

TRACED long process(long value)
{
	volatile long scratch[4] = { value, value + 1, value + 2, value + 3 };
	long result = adjust(value);

	if (value % 100 == 99) {
		scratch[1] += scratch[0] * 3;
		complain(scratch[0], scratch[1]);
		complain(scratch[2], result);
		result += scratch[3];
	}
	return result + scratch[0] + scratch[1];
}

int main(void)
{
	long sum = 0;

	for (long value = 0; value < 1000; value++)
		sum += process(value);
	printf("sum %ld, complaints %ld\n", sum, complaints);
	return 0;
}
