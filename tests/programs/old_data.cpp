/* Values of every kind, probes, and a library that is loaded later: what a recording by uftrace can hold. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <string>
#include <sys/sdt.h>

enum colour { RED, GREEN = 5, BLUE };
enum mode { READ = 1, WRITE = 2, RUN = 8 };
struct point {
	int x, y;
};
struct box {
	long a, b, c;
};

extern "C" {
int variable;
char numbers(char c, short, int, long)
{
	return c;
}
void floats(float, double, long double)
{
}
const char *strings(const char *first, const char *, const char *, int)
{
	return first;
}
colour enums(colour c, mode)
{
	return c;
}
point structs(point p, box, int)
{
	return p;
}
void *pointers(void *p, void (*)())
{
	return p;
}
void nothing()
{
}
}

namespace space
{
int text(std::string, bool)
{
	return 3;
}
} // namespace space

int main(int count, char **libraries)
{
	char long_text[200] = "";

	numbers('a', -2, 3, 1L << 40);
	floats(1.5, 2.5, 3.5);
	strings("hi", NULL, (char *)memset(long_text, 'x', 199), 7);
	strings("", (char *)8, "a\nb", 7);
	enums(BLUE, mode(READ | WRITE));
	structs({ 1, 2 }, { 3, 4, 5 }, 9);
	pointers(&variable, nothing);
	space::text(std::string(), true);
	nothing();
	DTRACE_PROBE(old, probe);
	open("/dev/null", O_WRONLY | O_CLOEXEC);
	for (int i = 1; i < count; i++) {
		void *library = dlopen(libraries[i], RTLD_NOW);

		((int (*)(int))dlsym(library, "entry"))(i);
		dlclose(library);
	}
	return atoi("0");
}
