#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *present(void *memory)
{
	if (!memory) {
		fputs("tracelace: out of memory\n", stderr);
		_exit(125);
	}
	return memory;
}

void *memory_allocate(size_t count, size_t size)
{
	return present(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
	return present(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *memory_copy(const void *bytes, size_t size)
{
	void *copy = memory_resize(NULL, size, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *string_copy(const char *text)
{
	return present(strdup(text));
}

char *string_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return present(text);
}
