/* Calls are made before and after main, from preinit_array, constructors, atexit handlers and destructors.
 * flags: none
 * exit: 5
 * calls: earliest=1 early=1 at_exit_first=1 at_exit_late=1 latest=1 leave=1 announce=7
 */
#include <cstdio>
#include <cstdlib>

#define TRACED extern "C" __attribute__((noinline))

static volatile int preinit_runs;

TRACED void announce(const char *what)
{
	std::printf("%s\n", what);
}

TRACED void earliest()
{
	preinit_runs = preinit_runs + 1;
}

__attribute__((section(".preinit_array"), used)) static void (*preinit)() = earliest;

TRACED __attribute__((constructor(101))) void early()
{
	announce("constructor");
}

TRACED __attribute__((destructor(101))) void latest()
{
	announce("destructor");
}

static struct Global {
	Global()
	{
		announce("object built");
	}
	~Global()
	{
		announce("object destroyed");
	}
} global;

TRACED void at_exit_late()
{
	announce("handler registered during exit");
}

TRACED void at_exit_first()
{
	announce("exit handler");
	std::atexit(at_exit_late);
}

TRACED void leave(int status)
{
	std::exit(status);
}

int main()
{
	announce(preinit_runs == 1 ? "main after preinit" : "main without preinit");
	std::atexit(at_exit_first);
	leave(5);
}
