/* Threads, recursion, tail calls, calls through pointers and the PLT, a callback, a longjmp and a signal. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile long sink;
static jmp_buf escape;
static pthread_barrier_t barrier;

KEEP long leaf(long x)
{
	return x * 3 + 1;
}
KEEP long tail(long x)
{
	return leaf(x + 1);
}
KEEP long parse(const char *text)
{
	return strtol(text, NULL, 10);
}
KEEP long fib(long n)
{
	if (n < 2)
		return n;
	long a = fib(n - 1), b = fib(n - 2);
	sink = a;
	return a + b;
}
KEEP long deep(long n)
{
	if (!n)
		return 0;
	long r = deep(n - 1);
	sink = r;
	return r + 1;
}
KEEP void thrower(int n)
{
	if (!n)
		_longjmp(escape, 1);
	thrower(n - 1);
	sink++;
}
KEEP void catcher(void)
{
	if (!_setjmp(escape))
		thrower(3);
	sink++;
}
KEEP void handler(int signal)
{
	sink = leaf(signal);
}
KEEP void last(void)
{
	sink++;
}
long (*volatile pointer)(long) = tail;

KEEP void *work(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (long i = 0; i < 5; i++) {
		sink = pointer(i);
		sink = parse("12");
		sink = fib(8);
		sink = getppid();
	}
	sink = deep(70);
	return unused;
}

KEEP void everything(void)
{
	pthread_t threads[2];

	pthread_barrier_init(&barrier, NULL, 2);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	sink = fib(10);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	catcher();
#ifdef __x86_64__
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
#endif
	last();
	sink++;
}

int main(void)
{
#ifdef __x86_64__
	__asm__ volatile("int3");
#endif
	everything();
#ifdef __aarch64__
	static char maps[1 << 16];
	write(1, maps, read(open("/proc/self/maps", O_RDONLY), maps, sizeof(maps)));
#endif
	_exit(0);
}
