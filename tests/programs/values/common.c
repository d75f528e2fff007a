/* Values that uftrace prints rightly, so that the two listings can be compared. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum colour { RED, GREEN = 2, BLUE = 4 };
struct pair {
	int a;
	long b;
};
struct big {
	long a[5];
};
struct empty {
};
union either {
	int a;
	float b;
};
typedef struct {
	double x, y;
} point;

int global = 3;

long numbers(long a, long b, long c, long d, long e, long f)
{
	return a;
}
int widths(int a, unsigned b, short c, unsigned char d, bool e, long f, char g, long h, signed char i)
{
	return a;
}
const char *strings(const char *a, const char *b, const char *c, const char *d)
{
	return a;
}
char characters(char a, char b, char c)
{
	return a;
}
void floats(float a, double b, long double c)
{
}
double twice(double a)
{
	return 2 * a;
}
float half(float a)
{
	return a / 2;
}
long double wide(void)
{
	return 1.5;
}
enum colour colours(enum colour a, enum colour b, enum colour c)
{
	return b;
}
struct pair structs(struct pair a, int b, struct big c, point d, struct empty e, union either f, int g)
{
	return a;
}
struct big large(int a)
{
	return (struct big){ 0 };
}
void *pointers(void *a, void (*b)(void), struct pair *c)
{
	return a;
}
void nothing(void)
{
}

int main(void)
{
	char text[128] = "";

	numbers(0, -1, 100000, 100001, -65535, -100001);
	numbers(0xffffffff, 0xfffe0000, 0xffff0001, 1L << 40, 0x80000000, 255);
	widths(-5, 4000000000u, -3, 200, true, -7, 'x', 1234567, -2);
	strings("plain \"quoted\" é", NULL, "", (char *)8);
	for (int length = 95; length < 100; length += 2)
		strings(memset(text, 'a', length), "line\n", "", "");
	characters('a', '\n', '\0');
	floats(1.5, -2.25e10, 3.125);
	twice(0.25);
	half(3);
	wide();
	colours(RED, GREEN, BLUE | GREEN);
	structs((struct pair){ 0 }, 3, (struct big){ 0 }, (point){ 0 }, (struct empty){}, (union either){ 0 }, 9);
	large(4);
	pointers(&global, nothing, NULL);

	open("/nowhere/file", O_RDWR | O_CREAT | O_TRUNC, 0644);
	free(realloc(malloc(200000), 10));
	munmap(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	signal(SIGUSR1, SIG_IGN);
	(void)access("/", R_OK | X_OK);
	lseek(-1, 5, SEEK_END);
	getenv("NOT_SET");
	snprintf(text, sizeof(text), "%d", atoi("42"));
	strchr(strcpy(text, "left:right"), ':');
	return strtol("12", NULL, 10) != 12;
}
