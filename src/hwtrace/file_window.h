/* A part of a file that is mapped for reading. It moves on demand, so a file of any size takes little memory. */
#pragma once

#include <stdint.h>

/* A zeroed one is ready. */
struct file_window {
	void *memory;
	int fd;
	uint64_t offset, size;
};

/* The bytes, which last until the next call. NULL if the file lacks them, or cannot be mapped. */
const uint8_t *file_window_move(struct file_window *window, int fd, uint64_t offset, uint64_t size);
void file_window_deinit(struct file_window *window);
