/* The program starts itself by posix_spawn, system and popen, from another folder, and once fails to.
 * flags: none
 * exit: 0
 * calls: spawned=4 leaf=40
 * depths: spawned=1 leaf=2
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

extern char **environ;
static volatile int total;

TRACED void leaf(void)
{
	total++;
}

TRACED int spawned(const char *how)
{
	for (int i = 0; i < 10; i++)
		leaf();
	printf("%s: preload %s\n", how, getenv("LD_PRELOAD") ? "set" : "unset");
	return 3;
}

static void spawn(char *path, char **environment)
{
	pid_t pid;
	int status = 0, error = posix_spawn(&pid, path, NULL, NULL, (char *[]){ path, "spawn", NULL }, environment);

	if (!error)
		waitpid(pid, &status, 0);
	printf("error %d, status %d\n", error, status);
}

int main(int count, char **arguments)
{
	char line[64];

	if (count > 1) {
		int status = spawned(arguments[1]);
		fflush(stdout);
		return status;
	}

	char *self = realpath(arguments[0], NULL);
	setvbuf(stdout, NULL, _IONBF, 0);
	setenv("SELF", self, 1);
	chdir("/");
	spawn(self, environ);
	spawn(self, NULL);
	spawn("/no/such/program", environ);
	printf("status %d\n", system("\"$SELF\" system"));

	FILE *pipe = popen("\"$SELF\" popen", "r");
	fputs(fgets(line, sizeof(line), pipe), stdout);
	printf("status %d\n", pclose(pipe));
	free(self);
	return 0;
}
