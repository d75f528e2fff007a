/* Prints the time, waits for its input to end, and calls a function. The tests know its trace by heart. */
	.macro count_sleeps into
	mov $98, %eax		/* getrusage */
	xor %edi, %edi
	lea -144(%rsp), %rsi
	syscall
	mov 128(%rsi), \into	/* ru_nvcsw */
	.endm

	.text
	.globl _start, work, leaf, a64_loop
	.type _start, @function
_start:
	/* Sleeps, so that the kernel says when we come back to the CPU. A short sleep can be over before we leave. */
	count_sleeps %r12
	push $1000
	push $0
1:	mov $35, %eax		/* nanosleep */
	mov %rsp, %rdi
	xor %esi, %esi
	syscall
	count_sleeps %rax
	cmp %rax, %r12
	je 1b
	mov $228, %eax		/* clock_gettime */
	mov $1, %edi
	mov %rsp, %rsi
	syscall
	mov $1, %eax		/* write */
	mov $16, %edx
	syscall
	xor %eax, %eax		/* read */
	xor %edi, %edi
	syscall
	mov $5, %ebx
	jmp work
	.size _start, . - _start

	.type work, @function
work:
	call leaf
	dec %ebx
	jnz work
	mov $60, %eax		/* exit */
	syscall
	.size work, . - work

	.type leaf, @function
leaf:
	ret
	.size leaf, . - leaf

	.balign 4
	.type a64_loop, @function
a64_loop:
	.long 0xd503201f	/* nop */
	.long 0x17ffffff	/* b a64_loop */
	.size a64_loop, . - a64_loop
