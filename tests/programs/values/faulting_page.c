/* Unmaps a page of the heap while another thread's fault on it is held up in the kernel. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, NO_USERFAULTFD = 77 };

static int faults;

__attribute__((noipa)) void *take(void *text)
{
	return text;
}

/* The kernel makes the copies for a thread's first event. */
static void *take_twice(void *page)
{
	take("first");
	return take(page);
}

static void *let_go(void *unused)
{
	usleep(100000);
	close(faults);
	return unused;
}

int main(void)
{
	char *page = memalign(PAGE, 2 * PAGE);
	struct uffdio_register wanted = { { (unsigned long)page, PAGE }, UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg fault;
	pthread_t taker, server;

	madvise(page, PAGE, MADV_DONTNEED);
	faults = (int)syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY);
	if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) || ioctl(faults, UFFDIO_REGISTER, &wanted))
		return NO_USERFAULTFD;
	pthread_create(&taker, NULL, take_twice, page);
	if (poll(&(struct pollfd){ faults, POLLIN }, 1, 30000) < 1 || read(faults, &fault, sizeof(fault)) < 0)
		return 1;
	pthread_create(&server, NULL, let_go, NULL);
	munmap(page, PAGE);
	return pthread_join(taker, NULL) || pthread_join(server, NULL);
}
