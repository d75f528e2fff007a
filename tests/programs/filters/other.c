#include <unistd.h>

void leaf(void)
{
	getppid();
}
