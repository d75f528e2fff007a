/* Two plug-ins are loaded and unloaded in turn, so functions with different names occupy the same addresses.
 * flags: -ldl
 * exit: 0
 * calls: visit=6 red_step=30 blue_step=60 red_init=3 blue_init=3
 * plugin: red.so -DSTEP=red_step -DINIT=red_init -DFACTOR=3
 * plugin: blue.so -DSTEP=blue_step -DINIT=blue_init -DFACTOR=5
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define TRACED __attribute__((noinline))

#ifdef STEP

static volatile int factor;

TRACED __attribute__((constructor)) void INIT(void)
{
	factor = FACTOR;
}

TRACED int STEP(int value)
{
	return value * factor;
}

#else

TRACED int visit(const char *path, const char *symbol, int count)
{
	void *library = dlopen(path, RTLD_NOW);
	int (*step)(int);
	int sum = 0;

	if (!library)
		exit(1);
	step = (int (*)(int))dlsym(library, symbol);
	for (int i = 0; i < count; i++)
		sum += step(i);
	dlclose(library);
	return sum;
}

int main(void)
{
	for (int round = 0; round < 3; round++) {
		printf("red %d\n", visit("./red.so", "red_step", 10));
		printf("blue %d\n", visit("./blue.so", "blue_step", 20));
	}
	return 0;
}

#endif
