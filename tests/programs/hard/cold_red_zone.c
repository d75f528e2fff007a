/* In a stripped program, the cold part of a leaf function uses what the hot part left in the red zone, as after PGO.
 * flags: -s
 * exit: 0
 * calls: printf=4
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

long leaf(long n);
__asm__(".section .text.unlikely, \"ax\"; leaf.cold: .cfi_startproc; mov -8(%rsp), %rax; add -16(%rsp), %rax; ret; .cfi_endproc\n"
	".text; leaf: .cfi_startproc; mov %rdi, -8(%rsp); mov %rdi, -16(%rsp); test $1, %dil; jnz leaf.cold\n"
	"mov %rdi, %rax; ret; .cfi_endproc");

int main(void)
{
	for (volatile long n = 0; n < 4; n++)
		printf("%ld\n", leaf(n));
	return 0;
}
