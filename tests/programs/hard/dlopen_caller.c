/* dlopen and dlsym look at their return address here, to find the caller's run path and to resolve RTLD_NEXT.
 * flags: -ldl -Wl,--enable-new-dtags,-rpath,$ORIGIN
 * exit: 0
 * calls: load_neighbour=1 find_next=1 answer=1
 * plugin: neighbour.so -DPLUGIN
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

#ifdef PLUGIN

static volatile int seed = 6;

TRACED int answer(int factor)
{
	return seed * factor;
}

#else

TRACED int load_neighbour(void)
{
	void *library = dlopen("neighbour.so", RTLD_NOW);

	return library ? ((int (*)(int))dlsym(library, "answer"))(7) : -1;
}

TRACED int find_next(void)
{
	return dlsym(RTLD_NEXT, "getpid") != NULL;
}

int main(void)
{
	printf("answer %d\n", load_neighbour());
	printf("next found %d\n", find_next());
	return 0;
}

#endif
