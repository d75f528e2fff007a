/* Under `-e page-faults -c 1`, touching a fresh page takes a sample at exactly that place. */
#pragma once

#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static char *fresh_page(void)
{
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

KEPT static void touch(int count)
{
	while (count--) {
		volatile char *page = fresh_page();

		*page = 1;
		munmap((void *)page, 4096);
	}
}

/* Returns once the recorder has written several rounds to perf.data, and so has dealt with all that came before. */
KEPT static void await_recorder(void)
{
	struct stat status = { 0 };

	for (int round = 0; round < 4; round++) {
		off_t size = stat("perf.data", &status) ? 0 : status.st_size;

		*(volatile char *)fresh_page() = 1;
		while (stat("perf.data", &status) || status.st_size == size) {
			usleep(2000);
			*(volatile char *)fresh_page() = 1;
		}
	}
}
