/* A double-forked daemon closes every descriptor, reuses the low numbers for a file of its own and keeps making calls.
 * flags: none
 * exit: 0
 * calls: serve=1 handle=100000
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

static volatile struct {
	long total, stray_bytes, done;
} * shared;

TRACED void handle(int request)
{
	shared->total += request % 7;
}

TRACED void serve(void)
{
	int file;

	closefrom(0);
	file = memfd_create("log", 0);
	for (int i = 0; i < 32; i++)
		if (dup(file) < 0)
			_exit(1);
	for (int request = 0; request < 100000; request++)
		handle(request);
	shared->stray_bytes = lseek(file, 0, SEEK_END);
	shared->done = 1;
}

int main(void)
{
	shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (fork() == 0) {
		setsid();
		if (fork() == 0)
			serve();
		_exit(0);
	}
	wait(NULL);
	for (int waited = 0; !shared->done && waited < 5000; waited++)
		usleep(1000);
	printf("done %ld, total %ld, stray bytes %ld\n", shared->done, shared->total, shared->stray_bytes);
	return 0;
}
