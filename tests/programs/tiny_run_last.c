/* Three hundred functions of one byte lie side by side, and then three hundred of three bytes.
 * flags: none
 * exit: 0
 * calls: one_0=2 one_1=2 one_150=2 one_299=2 three_0=2 three_150=2 three_299=2
 * depths: one_0=1 one_150=1 one_299=1 three_0=1 three_150=1 three_299=1
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

extern char one_0[], three_0[];
__asm__(".text; .altmacro\n"
	".macro tiny name, number, copies\n"
	".globl \\name\\number; .type \\name\\number, @function; \\name\\number: .cfi_startproc\n"
	".rept \\copies; mov %edi, %eax; .endr; ret; .cfi_endproc; .size \\name\\number, . - \\name\\number\n"
	".endm\n"
	".set n, 0; .rept 300\n tiny one_, %n, 0\n .set n, n + 1; .endr\n"
	".set n, 0; .rept 300\n tiny three_, %n, 1\n .set n, n + 1; .endr\n"
	".noaltmacro");

int main(void)
{
	long total = 0;

	for (long i = 0; i < 600; i++) {
		((void (*)(void))(one_0 + i % 300))();
		total += ((int (*)(long))(three_0 + i % 300 * 3))(i);
	}
	printf("%ld\n", total);
	return 0;
}
