/* A vfork child makes calls on its parent's stack and memory, then either execs or fails to and exits.
 * flags: none
 * exit: 0
 * calls: launch=6 become=6 greet=3
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

TRACED int greet(const char *word)
{
	return printf("%s from the new image\n", word);
}

TRACED void become(const char *path)
{
	char *args[] = { "child", "hello", NULL };

	execv(path, args);
	_exit(99);
}

TRACED int launch(const char *path)
{
	int status;
	pid_t pid = vfork();

	if (pid == 0)
		become(path);
	waitpid(pid, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return greet(argv[1]);
	for (int i = 0; i < 6; i++) {
		printf("status %d\n", launch(i % 2 ? "./no such program" : argv[0]));
		fflush(stdout);
	}
	return 0;
}
