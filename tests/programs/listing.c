/* The a, b and c of uftrace's manuals. With an argument, a thread and a child process follow, one after the other. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int c(int number)
{
	return getpid() ? number : 0;
}

void b(const char *text, double real)
{
	c(3);
}

void a(void)
{
	b("text", 1.5);
}

int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

void *worker(void *unused)
{
	a();
	return unused;
}

int main(int count, char **arguments)
{
	int numbers[] = { 2, 1 };
	pthread_t thread;

	a();
	qsort(numbers, 2, sizeof(int), compare);
	if (count == 1)
		return 0;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	usleep(1000);
	if (!fork())
		execl(arguments[0], arguments[0], NULL);
	wait(NULL);
	exit(0);
}
