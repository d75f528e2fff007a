/* The program forbids itself any more memory, and goes on to make calls from many new places.
 * flags: none
 * exit: 0
 * calls: leaf=1000 many=1
 * depths: leaf=2
 */
#include <sys/resource.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

#define TEN(x) x x x x x x x x x x

static volatile int total;

TRACED void leaf(void)
{
	total++;
}

TRACED void many(void)
{
	TEN(TEN(TEN(leaf();))) total++;
}

int main(void)
{
	setrlimit(RLIMIT_AS, &(struct rlimit){ 0 });
	many();
	return write(1, "done\n", 5) != 5;
}
