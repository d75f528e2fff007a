#include "base/arena.h"

#include "base/array.h"

enum { FIRST_BLOCK_SIZE = 1024, LARGE_BLOCK_SIZE = 1 << 20 };

struct arena_block {
	struct arena_block *older;
	size_t size;
	char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (!arena->newest || size > arena->newest->size - arena->used) {
		size_t usual = arena->newest ? MIN(arena->newest->size * 2, LARGE_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
		struct arena_block *block = memory_resize(NULL, 1, sizeof(*block) + MAX(size, usual));

		block->older = arena->newest;
		block->size = MAX(size, usual);
		*arena = (struct arena){ .newest = block };
	}
	arena->used += size;
	return memset(arena->newest->bytes + arena->used - size, 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_allocate(arena, size + 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

static void free_blocks(struct arena_block *block)
{
	while (block) {
		struct arena_block *older = block->older;

		free(block);
		block = older;
	}
}

void arena_reset(struct arena *arena)
{
	if (arena->newest) {
		free_blocks(arena->newest->older);
		arena->newest->older = NULL;
	}
	arena->used = 0;
}

void arena_deinit(struct arena *arena)
{
	free_blocks(arena->newest);
	*arena = (struct arena){ 0 };
}
