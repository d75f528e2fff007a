/* The program walks its own stack with backtrace and with _Unwind_Backtrace and prints the names it finds.
 * flags: -rdynamic
 * exit: 0
 * calls: outer=2 middle=2 with_backtrace=1 with_unwinder=1
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <unwind.h>

#define TRACED __attribute__((noinline))

enum { FRAMES = 4 };

static void *frames[FRAMES];
static volatile int found, returns;

static _Unwind_Reason_Code collect(struct _Unwind_Context *context, void *unused)
{
	(void)unused;
	frames[found++] = (void *)_Unwind_GetIP(context);
	return found < FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

TRACED void with_backtrace(void)
{
	found = backtrace(frames, FRAMES);
}

TRACED void with_unwinder(void)
{
	found = 0;
	_Unwind_Backtrace(collect, NULL);
	returns++;
}

TRACED void middle(void (*walk)(void))
{
	walk();
	returns++;
}

TRACED void outer(void (*walk)(void))
{
	middle(walk);
	returns += 2;
}

int main(void)
{
	for (int round = 0; round < 2; round++) {
		outer(round ? with_unwinder : with_backtrace);
		printf("%s:", round ? "unwinder" : "backtrace");
		for (int i = 0; i < found; i++) {
			Dl_info info;

			printf(" %s", dladdr(frames[i], &info) && info.dli_sname ? info.dli_sname : "?");
		}
		printf("\n");
	}
	return 0;
}
