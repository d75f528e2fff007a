/* A hard case for arguments: every call passes a string on the heap. */
#include <stdio.h>
#include <string.h>

__attribute__((noipa)) int mix(const char *text)
{
	return text[0] * 31 + text[1] * 7 + text[2];
}

int main(void)
{
	const char *text = strdup("a string on the heap");
	long sum = 0;

	for (int i = 0; i < 1000000; i++)
		sum += mix(text);
	printf("%ld\n", sum);
	return 0;
}
