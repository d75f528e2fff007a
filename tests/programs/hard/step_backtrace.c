/* The program single-steps itself, and at every instruction its handler must be able to unwind as far as main.
 * flags: none
 * exit: 0
 * calls: work=3 leaf=6
 * depths: work=1
 */
#define _GNU_SOURCE
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#define TRACED __attribute__((noinline))

#define FUNCTION(name, code)                                                              \
	".globl " #name "\n.type " #name ", @function\n" #name ":\n.cfi_startproc\n" code \
	"\n.cfi_endproc\n.size " #name ", . - " #name "\n"

#ifndef AWKWARD
#define AWKWARD 0
#endif
void tiny(void), other_tiny(void), calls_first(void (*)(void));
__asm__(".text\n" FUNCTION(tiny, "ret") FUNCTION(other_tiny, "ret") FUNCTION(calls_first, "call *%rdi; ret"));

static void *outermost;
static volatile int lost, count, is_stepping;

__attribute__((no_instrument_function)) static void on_step(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	void *frames[64];
	void *last = frames[backtrace(frames, 64) - 1];

	outermost = outermost ? outermost : last;
	lost += last != outermost;
#ifdef SHOW
	if (last != outermost) {
		unsigned char *p = (void *)registers[REG_RIP];
		fprintf(stderr, "%p %02x %02x %02x %02x %02x\n", p, p[0], p[1], p[2], p[3], p[4]);
	}
#endif
	if (info->si_code == SI_KERNEL)
		registers[REG_EFL] |= 0x100;
	if (!is_stepping)
		registers[REG_EFL] &= ~0x100;
}

TRACED void leaf(void)
{
	count++;
}

TRACED void work(void)
{
	leaf();
	if (AWKWARD) {
		tiny();
		calls_first(other_tiny);
	}
	leaf();
}

int main(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO }, NULL);
	is_stepping = 1;
	__asm__ volatile("int3" : : : "memory");
	for (int i = 0; i < 3; i++)
		work();
	is_stepping = 0;
	printf("%d steps could not be unwound\n", lost);
	return 0;
}
