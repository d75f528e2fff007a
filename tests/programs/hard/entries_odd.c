/* Assembly whose entries are awkward: conditional tail calls, a fall-through, a second entry, a table and a loop.
 * flags: none
 * exit: 0
 * calls: after=10
 * depths: after=1
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

#define FUNCTION(name, code)                                                                            \
	__asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc\n" code \
		"\n.cfi_endproc; .size " #name ", . - " #name)

int maybe(int), falls(int), fallen(int), two_doors(int), side_door(int), by_table(long), counted(int, int, int, long),
	pushes(void);
FUNCTION(maybe, "test $1, %dil; jnz target; xor %eax, %eax; ret");
FUNCTION(target, "lea 7(%rdi), %eax; ret");
FUNCTION(falls, "inc %edi");
FUNCTION(fallen, "lea (%rdi, %rdi), %eax; ret");
FUNCTION(two_doors, "neg %edi; .globl side_door; side_door: lea 1(%rdi), %eax; add %eax, %eax; ret");
FUNCTION(by_table, "xor %eax, %eax; 1: inc %eax; shr %rdi; setnz %cl; movzbl %cl, %ecx; lea 3f(%rip), %rdx\n"
		   "movslq (%rdx, %rcx, 4), %rcx; add %rdx, %rcx; jmp *%rcx; 2: ret\n"
		   ".pushsection .rodata; .p2align 2; 3: .long 2b - 3b, 1b - 3b; .popsection");
FUNCTION(counted, "1: inc %edi; loop 1b; mov %edi, %eax; ret");
FUNCTION(pops, "mov 8(%rsp), %eax; ret $8");
FUNCTION(pushes, "push $4; call pops; ret");

TRACED void after(int sum)
{
	printf("%d\n", sum);
}

int main(void)
{
	for (int i = 0; i < 10; i++)
		after(maybe(i) + falls(i) + fallen(i) + two_doors(i) + side_door(i) + by_table(i) +
		      counted(0, 0, 0, i + 1) + pushes());
	return 0;
}
