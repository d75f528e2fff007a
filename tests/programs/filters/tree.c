/* main { a { b { c { d { getpid } } wide { leaf { getppid } } } e { c ... } } z { d ... } }, with leaf() in other.c. */
#include <unistd.h>

void leaf(void);
volatile int sink;

void d(void)
{
	getpid();
}

void c(void)
{
	d();
}

/* The only function of more than 64 bytes. */
void wide(void)
{
	sink = sink * 3 + sink * 5 + sink * 7 + sink * 9 + sink * 11 + sink * 13 + sink * 15 + sink * 17;
	leaf();
}

void b(void)
{
	c();
	wide();
}

void e(void)
{
	c();
}

void a(void)
{
	b();
	e();
}

void z(void)
{
	d();
}

int main(void)
{
	a();
	z();
	return 0;
}
