/* main calls outer twice, which calls inner three times, which calls getpid. */
#include <unistd.h>

#define TRACED __attribute__((noinline))

static volatile int sink;

TRACED void inner(void)
{
	sink += getpid();
}

TRACED void outer(void)
{
	for (volatile int i = 0; i < 3; i++)
		inner();
	sink++;
}

int main(void)
{
	outer();
	outer();
	return 0;
}
