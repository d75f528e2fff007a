#include "copiers.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <time.h>

#include "freestanding.h"
#include "thread.h"

enum { SEAT_BITS = 8 };

/* Empty, or the address at which the thread that copies names its sequence. */
struct seat {
	alignas(64) _Atomic uintptr_t sequence;
};

/* The kernel empties them in a child, which has none of the other threads. */
static alignas(MACHINE_PAGE_SIZE) struct seat seats[1 << SEAT_BITS];

bool copiers_start(void)
{
	return SYSCALL(SYS_madvise, seats, sizeof(seats), MADV_WIPEONFORK) == 0 &&
	       SYSCALL(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ) == 0;
}

bool copiers_copy(void *to, uintptr_t address, size_t size, const struct machine_range *range)
{
	uintptr_t own = (uintptr_t)(machine_thread_pointer() + log_sequence_offset), sitting = 0;
	struct seat *seat = &seats[own * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SEAT_BITS)];

	/* A thread finds itself there in a signal handler, or after a jump out of one. */
	if (!atomic_compare_exchange_strong(&seat->sequence, &sitting, own) && sitting != own)
		return false;

	bool is_copied = machine_copy_within(to, address, size, range);
	if (!sitting)
		atomic_store_explicit(&seat->sequence, 0, memory_order_release);
	return is_copied;
}

/* Takes a moment if so. The kernel does the comparing, as the thread may have ended, and its memory gone. */
static bool is_still_copying(const struct seat *seat)
{
	uintptr_t sequence = seat->sequence;

	if (!sequence)
		return false;

	long result = SYSCALL(SYS_futex, sequence, FUTEX_WAIT, (uint32_t)(uintptr_t)machine_copy_sequence,
			      &(struct timespec){ .tv_nsec = 50000 });
	return result == -ETIMEDOUT || result == -EINTR;
}

void copiers_break_off(void)
{
	/* Some seconds. The caller may be the one to serve that fault, through userfaultfd. */
	int patience = 50000;

	SYSCALL(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ);
	for (const struct seat *seat = seats; seat < seats + COUNT_OF(seats); seat++)
		while (patience && is_still_copying(seat))
			patience--;
}
