/* A daemon leaves its session and folder, waits until its parent has ended, and only then works and starts a program.
 * flags: none
 * exit: 0
 * calls: serve=2 leaf=2000
 * depths: serve=1 leaf=2
 */
#include <unistd.h>

#define TRACED __attribute__((noinline))

static volatile int total;

TRACED void leaf(void)
{
	total++;
}

TRACED void serve(void)
{
	for (int i = 0; i < 1000; i++)
		leaf();
}

int main(int count, char **arguments)
{
	int ends[2];
	char byte;

	if (count > 1) {
		serve();
		_exit(0);
	}
	pipe(ends);
	if (fork())
		return 0;
	close(ends[1]);
	daemon(0, 0);
	read(ends[0], &byte, 1);
	serve();
	execl("/proc/self/exe", "daemon", "again", NULL);
	return 1;
}
