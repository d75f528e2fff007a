/* Plug-ins are loaded from a file in memory, by a relative path after chdir, and into a namespace of their own.
 * flags: -ldl
 * exit: 0
 * calls: visit=3 step=3
 * plugin: plugin.so -DPLUGIN
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

#ifdef PLUGIN
int step(int n)
{
	return printf("step %d\n", n) + fflush(stdout);
}
#else
TRACED void visit(void *plugin, int n)
{
	((int (*)(int))dlsym(plugin, "step"))(n);
	dlclose(plugin);
}

int main(void)
{
	int file = memfd_create("plugin", 0);
	char path[64];

	sendfile(file, open("plugin.so", O_RDONLY), NULL, 1 << 20);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	visit(dlopen(path, RTLD_LAZY), 1);
	mkdir("inner", 0700);
	chdir("inner");
	visit(dlopen("../plugin.so", RTLD_LAZY), 2);
	visit(dlmopen(LM_ID_NEWLM, "../plugin.so", RTLD_LAZY), 3);
	return 0;
}
#endif
