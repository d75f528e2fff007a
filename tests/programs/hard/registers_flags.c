/* Every general register and the flags go into and come out of a function, often enough to fill several blocks.
 * flags: none
 * exit: 0
 * calls: differences=8192
 * depths: differences=1
 */
#include <stdio.h>
#include <xmmintrin.h>

#define TRACED __attribute__((noinline))

#define FUNCTION(name, code)                                                                            \
	__asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc\n" code \
		"\n.cfi_endproc; .size " #name ", . - " #name)

#define EACH(code) ".irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n" code "\n.endr\n"
#define EACH_BACK(code) \
	".irp r, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax\n" code "\n.endr\n"
#define SAVE EACH("push %\\r")
#define LOAD ".set at, 8\n" EACH("mov before + at(%rip), %\\r; .set at, at + 8")
#define STORE ".set at, 8\n" EACH("mov %\\r, after + at(%rip); .set at, at + 8")
#define RESTORE EACH_BACK("pop %\\r")

enum { WORDS = 16, FLAGS = 0xcd5 };

unsigned long before[WORDS], after[WORDS];
void probe(void);
FUNCTION(untouched, "nopl 0(%rax, %rax); nop; ret");
FUNCTION(probe, SAVE LOAD "push before(%rip); popf; call untouched; pushf; pop after(%rip); cld\n" STORE RESTORE "ret");

TRACED int differences(unsigned long round)
{
	unsigned control = 0x1f80 | (round & 0x603f);

	for (int i = 1; i < WORDS; i++)
		before[i] = (round + i) * 0x9e3779b97f4a7c15;
	before[0] = round & FLAGS;
	_mm_setcsr(control);
	probe();

	int changed = _mm_getcsr() != control;
	after[0] &= FLAGS;
	for (int i = 0; i < WORDS; i++)
		changed += before[i] != after[i];
	return changed;
}

int main(void)
{
	int changed = 0;

	for (unsigned long round = 0; round < 8192; round++)
		changed += differences(round);
	printf("%d changed\n", changed);
	return 0;
}
