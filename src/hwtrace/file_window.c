#include "hwtrace/file_window.h"

#include <stddef.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* So much is mapped beyond what is asked for, as that will be asked for next. */
enum { REACH = 256 << 10 };

const uint8_t *file_window_move(struct file_window *window, int fd, uint64_t offset, uint64_t size)
{
	struct stat status;

	if (window->memory && window->fd == fd && offset >= window->offset &&
	    offset + size <= window->offset + window->size)
		return (const uint8_t *)window->memory + (offset - window->offset);
	file_window_deinit(window);
	/* The file may have been cut since it was opened, and touching a page beyond its end would be fatal. */
	if (fstat(fd, &status) || offset + size > (uint64_t)status.st_size)
		return NULL;

	uint64_t begin = offset - offset % (uint64_t)getpagesize();
	uint64_t end = MIN(offset + size + REACH, (uint64_t)status.st_size);
	void *memory = mmap(NULL, end - begin, PROT_READ, MAP_SHARED, fd, (off_t)begin);
	if (memory == MAP_FAILED)
		return NULL;
	*window = (struct file_window){ memory, fd, begin, end - begin };
	return (const uint8_t *)memory + (offset - begin);
}

void file_window_deinit(struct file_window *window)
{
	if (window->memory)
		munmap(window->memory, window->size);
	*window = (struct file_window){ 0 };
}
