/* The program walks its chain of frame pointers, as profilers and allocators do, and asks where each return address is.
 * flags: -fno-omit-frame-pointer -rdynamic -ldl
 * exit: 0
 * calls: top=1 middle=1 walk=1
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static volatile int count;

TRACED void walk(void)
{
	void **frame = __builtin_frame_address(0);

	for (int i = 0; i < 3 + count; i++, frame = frame[0]) {
		Dl_info info = { 0 };

		dladdr(frame[1], &info);
		puts(info.dli_sname ? info.dli_sname : "?");
	}
}

TRACED void middle(void)
{
	walk();
	count++;
}

TRACED void top(void)
{
	middle();
	count++;
}

int main(void)
{
	top();
	return 0;
}
