/* An interpreter dispatches through differences of labels, and its first label is right after its entry.
 * flags: -Os
 * exit: 0
 * calls: interpret=10
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

TRACED long interpret(const unsigned char *code, long value)
{
	static const int offsets[] = { &&stop - &&stop, &&increment - &&stop, &&twice - &&stop };
	long sum = 0;

increment:
	sum += value;
	goto *(&&stop + offsets[*code++]);
twice:
	sum *= 2;
	goto *(&&stop + offsets[*code++]);
stop:
	return sum;
}

int main(void)
{
	static unsigned char code[] = { 1, 2, 1, 1, 2, 0 };

	for (int i = 0; i < 10; i++)
		printf("%ld\n", interpret(code + i % 3, i));
	return 0;
}
