/* Coroutines are switched by assembly inside their own functions, with no call.
 * flags: -mno-red-zone
 * exit: 0
 * calls: body=3 step=60 leaf=57 resume=60 after=60
 * depths: body=0 step=1 leaf=2 resume=1 after=2
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

enum { COUNT = 3, SIZE = 16384 };

struct context {
	void *stack, *code;
};

#define SWITCH(from, to)                                                                                             \
	do {                                                                                                         \
		struct context *saved = (from), *next = (to);                                                        \
		__asm__ volatile("push %%rbp; lea 1f(%%rip), %%rax; mov %%rsp, (%0); mov %%rax, 8(%0)\n"             \
				 "mov (%1), %%rsp; jmp *8(%1); 1: pop %%rbp"                                         \
				 : "+D"(saved), "+S"(next)                                                           \
				 :                                                                                   \
				 : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", \
				   "memory");                                                                        \
	} while (0)

static _Alignas(16) char stacks[COUNT][SIZE];
static struct context home, parked[COUNT];
static volatile int current, total;

TRACED void leaf(void)
{
	total++;
}

TRACED void after(void)
{
	total++;
}

TRACED void step(void)
{
	SWITCH(&parked[current], &home);
	leaf();
	total++;
}

TRACED void body(void)
{
	for (;;)
		step();
}

TRACED void resume(int which)
{
	current = which;
	SWITCH(&home, &parked[which]);
	after();
	total++;
}

int main(void)
{
	for (int i = 0; i < COUNT; i++)
		parked[i] = (struct context){ stacks[i] + SIZE - 8, body };
	for (int i = 0; i < 60; i++)
		resume(i % COUNT);
	printf("%d\n", total);
	return 0;
}
