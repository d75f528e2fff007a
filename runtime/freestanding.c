#include "freestanding.h"

#include <signal.h>
#include <sys/mman.h>

/* More than any path uses while signals are blocked. */
enum { BLOCKED_STACK_SIZE = 768 };

/* The compiler emits calls of these. */
void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
	size_t done = 0;

	for (uint64_t word; size - done >= sizeof(word); done += sizeof(word)) {
		__builtin_memcpy(&word, (const char *)from + done, sizeof(word));
		__builtin_memcpy((char *)to + done, &word, sizeof(word));
	}
	for (; done < size; done++)
		((char *)to)[done] = ((const char *)from)[done];
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = (char)byte;
	return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
	const unsigned char *a = left, *b = right;

	for (size_t i = 0; i < size; i++)
		if (a[i] != b[i])
			return a[i] - b[i];
	return 0;
}

size_t strlen(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

const char *text_after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

void *pages_map(uintptr_t wanted, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | (wanted ? MAP_FIXED_NOREPLACE : 0);
	long address = SYSCALL(SYS_mmap, wanted, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (syscall_failed(address))
		return NULL;
	if (wanted && (uintptr_t)address != wanted) {
		pages_unmap((void *)address, size);
		return NULL;
	}
	return (void *)address;
}

void pages_unmap(void *pages, size_t size)
{
	SYSCALL(SYS_munmap, pages, size);
}

struct signal_state signals_block(void)
{
	uint64_t all = UINT64_MAX;

	/* A stack overflow must come while the program's handler can still run. */
	machine_probe_stack(BLOCKED_STACK_SIZE);

	struct signal_state state = { .was_stepping = machine_set_stepping(false) };
	SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &state.mask, sizeof(all));
	return state;
}

void signals_restore(struct signal_state state)
{
	SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &state.mask, NULL, sizeof(state.mask));
	if (state.was_stepping)
		machine_set_stepping(true);
}
