/* A function reads its own return address to learn the name of its caller.
 * flags: -rdynamic
 * exit: 0
 * calls: caller_name=2 first=1 second=1
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

TRACED const char *caller_name(void)
{
	Dl_info info;

	if (dladdr(__builtin_return_address(0), &info) && info.dli_sname)
		return info.dli_sname;
	return "?";
}

TRACED void first(void)
{
	printf("first is seen as %s\n", caller_name());
}

TRACED void second(void)
{
	printf("second is seen as %s\n", caller_name());
}

int main(void)
{
	first();
	second();
	return 0;
}
