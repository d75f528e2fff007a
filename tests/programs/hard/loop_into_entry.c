/* Loops branch back to a function's first instruction or into its first five bytes, which is not a new call.
 * flags: -Os
 * exit: 0
 * calls: count_down=20 chain_length=20 interpret=20
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

struct link {
	struct link *volatile next;
};

TRACED void count_down(volatile int *counter)
{
	while (--*counter > 0)
		;
}

TRACED int chain_length(const struct link *link)
{
	int length = 0;

	do
		length++;
	while ((link = link->next));
	return length;
}

TRACED int interpret(const unsigned char *code, int value)
{
	static const void *const ops[] = { &&stop, &&add, &&twice };

add:
	value += 3;
	goto *ops[*code++];
twice:
	value *= 2;
	goto *ops[*code++];
stop:
	return value;
}

int main(void)
{
	static const unsigned char code[] = { 1, 2, 1, 1, 2, 0 };
	struct link links[20];
	int sum = 0;

	for (int i = 0; i < 20; i++) {
		volatile int counter = 10 + i;

		links[i].next = i ? &links[i - 1] : NULL;
		count_down(&counter);
		sum += counter + chain_length(&links[i]) + interpret(code, i);
	}
	printf("sum %d\n", sum);
	return 0;
}
