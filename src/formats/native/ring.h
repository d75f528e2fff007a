/* Sealed chunks in memory: all of the catalog's, and the latest of calls up to a size. Snapshots share them. */
#pragma once

#include <stdatomic.h>

#include "formats/native/layout.h"

struct kept_chunk {
	atomic_uint holders;
	struct kept_chunk *newer; /* in the ring */
	struct chunk_header header;
	char body[];
};

/* A list of chunks that it holds. Any thread may release it. */
typedef ARRAY(struct kept_chunk *) chunk_holding;

struct chunk_ring {
	uint64_t limit, size; /* of the chunks of calls; a limit of 0 means that there is no ring */
	struct kept_chunk *oldest, *newest;
	chunk_holding catalog;
};

/* `bytes` are a header and its body. The caller holds the copy. */
struct kept_chunk *kept_chunk_create(const void *bytes, size_t size);
void chunk_holding_release(chunk_holding *holding);

/* Takes over the caller's hold. */
void chunk_ring_add(struct chunk_ring *ring, struct kept_chunk *chunk);
/* Appends the catalog's chunks to one list, and those of calls to the other. */
void chunk_ring_share(const struct chunk_ring *ring, chunk_holding *catalog, chunk_holding *calls);
void chunk_ring_deinit(struct chunk_ring *ring);
