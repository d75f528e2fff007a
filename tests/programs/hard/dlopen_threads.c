/* Threads load, call and unload one plug-in at the same time.
 * flags: -ldl -pthread
 * exit: 0
 * calls: visit=120 step=1200
 * depths: visit=1 step=2
 * plugin: plugin.so -DPLUGIN
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

#ifdef PLUGIN
int step(int n)
{
	return n * 3;
}
#else
static _Atomic int total;

TRACED void visit(void)
{
	void *plugin = dlopen("./plugin.so", RTLD_LAZY);
	int (*step)(int) = dlsym(plugin, "step");

	for (int i = 0; i < 10; i++)
		total += step(i);
	dlclose(plugin);
	total++;
}

TRACED void *worker(void *unused)
{
	for (int i = 0; i < 30; i++)
		visit();
	return NULL;
}

int main(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	printf("%d\n", total);
	return 0;
}
#endif
