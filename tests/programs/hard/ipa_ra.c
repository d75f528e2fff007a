/* Callers keep values in caller-saved integer and vector registers across a call to a function that spares them.
 * flags: none
 * exit: 0
 * calls: bump=100000 mix_integers=1 mix_doubles=1
 */
#include <stdio.h>

#define TRACED __attribute__((noinline))

static volatile unsigned long counter;

static TRACED void bump(void)
{
	counter += 3;
}

TRACED unsigned long mix_integers(unsigned long a, int rounds)
{
	unsigned long b = a + 1, c = a * 3, d = a ^ 9, e = a * 5, f = a + 7;
	unsigned long g = a * 11, h = a ^ 13, i = a + 17, j = a * 19, k = a ^ 23;

	while (rounds-- > 0) {
		bump();
		a += k, b ^= a, c += b, d ^= c, e += d, f ^= e;
		g += f, h ^= g, i += h, j ^= i, k += j;
	}
	return a + b + c + d + e + f + g + h + i + j + k;
}

TRACED double mix_doubles(double a, int rounds)
{
	double b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5, g = a + 6;
	double h = a + 7, i = a + 8, j = a + 9, k = a + 10, l = a + 11;

	while (rounds-- > 0) {
		bump();
		a = l + 1, b += a, c = b - c, d += c, e = d - e, f += e;
		g = f - g, h = g - h, i = h - i, j = i - j, k = j - k, l = a + 1;
	}
	return a + b + c + d + e + f + g + h + i + j + k + l;
}

int main(void)
{
	printf("integers %lu\n", mix_integers(counter + 1, 50000));
	printf("doubles %a\n", mix_doubles(counter, 50000));
	return 0;
}
