/* The program looks at itself: its environment as the kernel has it, its children, descriptors, mask and break.
 * flags: none
 * exit: 0
 * calls: look=1
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

TRACED void look(void)
{
	static char text[1 << 17];
	int file = open("/proc/self/environ", O_RDONLY);
	long size = read(file, text, sizeof(text));
	sigset_t mask;

	printf("descriptor %d\n", file);
	printf("preload %d\n", memmem(text, size, "LD_PRELOAD", 10) != NULL);
	printf("children %d\n", wait(NULL));
	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int signal = 1; signal < 32; signal++) {
		struct sigaction action;

		sigaction(signal, NULL, &action);
		printf("%d%d%x ", sigismember(&mask, signal), action.sa_handler != SIG_DFL, action.sa_flags);
	}
	printf("\nbreak %d, page %lu\n", sbrk(1 << 30) != (void *)-1, getauxval(AT_PAGESZ));
}

int main(void)
{
	look();
	return 0;
}
