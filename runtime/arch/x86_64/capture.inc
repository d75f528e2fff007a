/* Part of hooks.S: the routines that hand the registers to capture.c. */

#define REGISTERS_SIZE (SAVED_REGISTERS * 8)

/* After save_scratch, calls `function` with a struct machine_registers, and with what `argument` bytes up held. */
.macro call_with_registers function, argument, stack
	move_stack -REGISTERS_SIZE
	movq $0, (%rsp)
	mov REGISTERS_SIZE + SAVED_SIZE - 8(%rsp), %rax
	.set .Lplace, 8
	.irp register, rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15
	.ifc \register, rsp
	lea REGISTERS_SIZE + \stack(%rsp), %rax
	mov %rax, .Lplace(%rsp)
	.else
	mov %\register, .Lplace(%rsp)
	.endif
	.set .Lplace, .Lplace + 8
	.endr
	mov %rsp, %rdi
	mov REGISTERS_SIZE + \argument(%rsp), %rsi
	lea \function(%rip), %rax
	call call_c
	move_stack REGISTERS_SIZE
.endm

/* In place of a tag, the thunk holds the distance from its code to a struct wire_capture. */
begin_function machine_capture
	move_stack -16
	save_scratch
	mov THUNK(%rsp), %rax
	add $THUNK_CODE, %rax
	mov %rax, CODE(%rsp)
	movslq THUNK_TAG - THUNK_CODE(%rax), %rax
	add CODE(%rsp), %rax
	mov %rax, NEXT(%rsp)
	call_with_registers capture_run, NEXT, RETURN_SLOT
	test %rax, %rax
	cmovz CODE(%rsp), %rax
	mov %rax, NEXT(%rsp)
	return_to_thunk
end_function machine_capture

/* When returns are captured, stubs call this, so the place of the return address holds an address in the stub. */
begin_function machine_capture_exit
	save_scratch
	mov SAVED_SIZE(%rsp), %rax
	and $-STUB_SIZE, %rax
	cmpl $0, STUB_DISTANCE + STUB_RECORD_WANTS(%rax)
	jne .Lwanted
	mov STUB_DISTANCE(%rax), %edi
	jmp .Llog_exit
.Lwanted:
	call_with_registers capture_return, SAVED_SIZE, SAVED_SIZE
	restore_scratch
	ret
end_function machine_capture_exit

/* To %rdi, from %rsi, %rdx bytes, within the struct machine_range at %rcx. */
begin_function machine_copy_within
	mov %rsi, %r8
	mov %rcx, %r9
	begin_sequence .Lcopied, .Lnot_copied, PROCESS_EPOCH, machine_copy_sequence
	/* The end is read first, as the beginning is set first. */
	lea (%r8, %rdx), %rax
	cmp 8(%r9), %rax
	ja .Lnot_copied
	cmp (%r9), %r8
	jb .Lnot_copied
	jmp .Lmore_bytes
.Lbyte:
	dec %rdx
	mov (%r8, %rdx), %al
	mov %al, (%rdi, %rdx)
.Lmore_bytes:
	test $7, %dl
	jnz .Lbyte
	jmp .Lmore_words
.Lword:
	mov (%r8, %rdx), %rax
	mov %rax, (%rdi, %rdx)
.Lmore_words:
	sub $8, %rdx
	jae .Lword
.Lcopied:
	mov $1, %eax
	ret
	abort_label .Lnot_copied
	xor %eax, %eax
	ret
end_function machine_copy_within
