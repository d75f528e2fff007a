/* Coroutines on small adjacent stacks are switched by a few lines of assembly.
 * flags: none
 * exit: 0
 * calls: body=4 step=200 yield=200 leaf=396 resume=200
 * depths: body=0 step=1 yield=2 leaf=2 resume=1
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

#define FUNCTION(name, code)                                                                            \
	__asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc\n" code \
		"\n.cfi_endproc; .size " #name ", . - " #name)

enum { COUNT = 4, WORDS = 1024, SAVED = 6 };

void switch_stacks(void **from, void *to);
FUNCTION(switch_stacks, "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
			"mov %rsp, (%rdi); mov %rsi, %rsp\n"
			"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");

static _Alignas(16) void *stacks[COUNT][WORDS];
static void *scheduler, *parked[COUNT];
static volatile int current, total;

TRACED void leaf(void)
{
	total += current;
}

TRACED void yield(void)
{
	switch_stacks(&parked[current], scheduler);
}

TRACED void step(void)
{
	leaf();
	yield();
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
	switch_stacks(&scheduler, parked[which]);
	total++;
}

int main(void)
{
	for (int i = 0; i < COUNT; i++) {
		stacks[i][WORDS - 2] = body;
		parked[i] = &stacks[i][WORDS - 2 - SAVED];
	}
	for (int i = 0; i < 200; i++)
		resume(i % COUNT);
	printf("%d\n", total);
	return 0;
}
