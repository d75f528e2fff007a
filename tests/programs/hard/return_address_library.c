/* A function of a shared library reads its return address, as loggers and allocators do.
 * flags: -ldl -rdynamic
 * exit: 0
 * calls: ask=2
 * plugin: who.so -DPLUGIN
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

#ifdef PLUGIN
void *who_called(void)
{
	return __builtin_return_address(0);
}
#else
TRACED void *ask(void *(*who)(void))
{
	return who();
}

int main(void)
{
	void *(*who)(void) = dlsym(dlopen("./who.so", RTLD_NOW), "who_called");

	for (int i = 0; i < 2; i++) {
		Dl_info info = { 0 };

		dladdr(ask(who), &info);
		printf("%s\n", info.dli_sname ? info.dli_sname : "?");
	}
	return 0;
}
#endif
