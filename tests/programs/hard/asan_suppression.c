/* A leak that a suppression names stays suppressed: LeakSanitizer reads allocation stacks from frame pointers.
 * flags: -fsanitize=address -fno-omit-frame-pointer
 * exit: 0
 * calls: known_leak=1
 */
#include <dlfcn.h>
#include <stdlib.h>
__attribute__((noinline)) void known_leak(void)
{
	char *volatile p = malloc(4);
	p = 0;
}
__attribute__((noinline)) void wipe(void)
{
	volatile char b[9999];
	for (int i = 0; i < 9999; i++)
		b[i] = 0;
}
const char *__lsan_default_suppressions(void)
{
	return "leak:known_leak\n";
}
int main(void)
{
	known_leak();
	wipe();
	return 0;
}
