/* A handler throws from a fault in the first instruction of a function.
 * flags: -fnon-call-exceptions
 * exit: 0
 * calls: attempt=20 load=20 on_fault=20 caught=20
 * depths: attempt=1 load=2 on_fault=3 caught=2
 */
#include <csignal>
#include <cstdio>

#define TRACED __attribute__((noinline))

static volatile int total;
static int *volatile nowhere;

extern "C" TRACED void on_fault(int signal)
{
	throw signal;
}

extern "C" TRACED int load(int *address)
{
	return *address;
}

static int (*volatile loader)(int *) = load;

extern "C" TRACED void caught(int what)
{
	total += what;
}

extern "C" TRACED void attempt()
{
	try {
		total += loader(nowhere);
	} catch (int what) {
		caught(what);
	}
}

int main()
{
	struct sigaction action = {};

	action.sa_handler = on_fault;
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	for (int i = 0; i < 20; i++)
		attempt();
	std::printf("%d\n", total);
}
