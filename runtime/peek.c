/*
 * To check an address and then read it would race with munmap() in another thread, and to catch the fault would depend
 * on the program's handlers and masks. So the kernel does the copying, unless the page cannot go away.
 */
#include "peek.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "freestanding.h"

static struct wire_range trusted[WIRE_CONSTANT_RANGES];

void peek_trust(const struct wire_range constants[WIRE_CONSTANT_RANGES])
{
	if (!trusted[0].high)
		memcpy(trusted, constants, sizeof(trusted));
}

static bool is_trusted(uintptr_t address, uintptr_t stack)
{
	if (page_floor(address) == page_floor(stack))
		return true;
	for (const struct wire_range *range = trusted; range < trusted + COUNT_OF(trusted) && range->high; range++)
		if (address >= range->low && address < range->high)
			return true;
	return false;
}

/* For sandboxes that refuse process_vm_readv(). A pipe takes a page without blocking. */
static bool copy_through_pipe(void *to, uintptr_t address, size_t size)
{
	struct signal_state signals = signals_block();
	int ends[2] = { -1, -1 };
	bool is_copied = false;

	if (SYSCALL(SYS_pipe2, ends, O_CLOEXEC) == 0) {
		is_copied = SYSCALL(SYS_write, ends[1], address, size) == (long)size &&
			    SYSCALL(SYS_read, ends[0], to, size) == (long)size;
		SYSCALL(SYS_close, ends[0]);
		SYSCALL(SYS_close, ends[1]);
	}
	signals_restore(signals);
	return is_copied;
}

/* The bytes lie within one page. */
static bool copy_by_kernel(void *to, uintptr_t address, size_t size)
{
	const struct iovec local = { to, size }, remote = { (void *)address, size };

	if (address < MACHINE_PAGE_SIZE)
		return false;

	/* By the thread's ID, as the process's is no use once its first thread has ended. */
	long result = SYSCALL(SYS_process_vm_readv, SYSCALL(SYS_gettid), &local, 1, &remote, 1);
	return result < 0 && result != -EFAULT ? copy_through_pipe(to, address, size) : result == (long)size;
}

static size_t within_page(uintptr_t address, size_t size)
{
	size_t rest = MACHINE_PAGE_SIZE - address % MACHINE_PAGE_SIZE;

	return size < rest ? size : rest;
}

bool peek(void *to, uintptr_t address, size_t size, uintptr_t stack)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = within_page(address + done, size - done);
		if (is_trusted(address + done, stack))
			memcpy((char *)to + done, (const void *)(address + done), part);
		else if (!copy_by_kernel((char *)to + done, address + done, part))
			return false;
	}
	return true;
}

/* A page at a time, so that one which the string does not reach is never touched. */
long peek_string(char *to, uintptr_t address, size_t limit, uintptr_t stack)
{
	for (size_t done = 0; done < limit;) {
		size_t end = done + within_page(address + done, limit - done);
		const char *from = is_trusted(address + done, stack) ? (const char *)address : to;

		if (from == to && !copy_by_kernel(to + done, address + done, end - done))
			return -1;
		for (; done < end; done++)
			if (!(to[done] = from[done]))
				return (long)done;
	}
	return (long)limit;
}
