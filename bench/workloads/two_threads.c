/* Two threads each make the calls of fib(33). */
#include <pthread.h>

__attribute__((noinline)) long fib(long n)
{
	if (n < 2)
		return n;
	long a = fib(n - 1), b = fib(n - 2);
	__asm__ volatile("" : "+r"(a), "+r"(b)); /* keeps both calls real calls */
	return a + b;
}

static void *work(void *n)
{
	return (void *)fib((long)n);
}

int main(void)
{
	pthread_t other;

	pthread_create(&other, NULL, work, (void *)33);
	work((void *)33);
	return pthread_join(other, NULL);
}
