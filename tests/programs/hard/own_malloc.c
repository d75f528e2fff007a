/* The program replaces malloc, which the C library and the loader then call too.
 * flags: -fno-builtin -pthread -ldl
 * exit: 0
 * calls: use=100 worker=1
 * depths: use=1
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define TRACED __attribute__((noinline))

static _Alignas(16) char heap[1 << 22];
static _Atomic size_t used;
static _Atomic int allocations;

TRACED void *malloc(size_t size)
{
	size_t *block = (size_t *)(heap + __atomic_fetch_add((size_t *)&used, (size + 31) & ~15UL, __ATOMIC_RELAXED));

	allocations++;
	*block = size;
	return block + 2;
}

TRACED void free(void *block)
{
	__asm__ volatile("");
}

TRACED void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

TRACED void *realloc(void *old, size_t size)
{
	size_t kept = old ? ((size_t *)old)[-2] : 0;
	void *block = malloc(size);

	return kept ? memcpy(block, old, kept < size ? kept : size) : block;
}

TRACED void use(void)
{
	free(strdup("text"));
}

TRACED void *worker(void *unused)
{
	return dlopen("libm.so.6", RTLD_NOW);
}

int main(void)
{
	pthread_t thread;

	printf("%d allocations before main\n", allocations);
	for (int i = 0; i < 100; i++)
		use();
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	printf("%d allocations\n", allocations);
	return 0;
}
