#include "formats/native/ring.h"

struct kept_chunk *kept_chunk_create(const void *bytes, size_t size)
{
	struct kept_chunk *chunk = memory_resize(NULL, 1, offsetof(struct kept_chunk, header) + size);

	atomic_init(&chunk->holders, 1);
	chunk->newer = NULL;
	memcpy((char *)chunk + offsetof(struct kept_chunk, header), bytes, size);
	return chunk;
}

static void release(struct kept_chunk *chunk)
{
	if (--chunk->holders == 0)
		free(chunk);
}

void chunk_holding_release(chunk_holding *holding)
{
	array_for_each(chunk, holding)
		release(*chunk);
	array_deinit(holding);
}

static uint64_t size_of(const struct kept_chunk *chunk)
{
	return sizeof(*chunk) + chunk->header.size;
}

static void drop_oldest(struct chunk_ring *ring)
{
	struct kept_chunk *oldest = ring->oldest;

	ring->oldest = oldest->newer;
	ring->size -= size_of(oldest);
	release(oldest);
}

void chunk_ring_add(struct chunk_ring *ring, struct kept_chunk *chunk)
{
	if (chunk->header.kind != CHUNK_CALLS) {
		array_push(&ring->catalog, chunk);
		return;
	}
	while (ring->oldest && ring->size + size_of(chunk) > ring->limit)
		drop_oldest(ring);
	*(ring->oldest ? &ring->newest->newer : &ring->oldest) = chunk;
	ring->newest = chunk;
	ring->size += size_of(chunk);
}

static void share(chunk_holding *holding, struct kept_chunk *chunk)
{
	chunk->holders++;
	array_push(holding, chunk);
}

void chunk_ring_share(const struct chunk_ring *ring, chunk_holding *catalog, chunk_holding *calls)
{
	array_for_each(chunk, &ring->catalog)
		share(catalog, *chunk);
	for (struct kept_chunk *chunk = ring->oldest; chunk; chunk = chunk->newer)
		share(calls, chunk);
}

void chunk_ring_deinit(struct chunk_ring *ring)
{
	while (ring->oldest)
		drop_oldest(ring);
	chunk_holding_release(&ring->catalog);
}
