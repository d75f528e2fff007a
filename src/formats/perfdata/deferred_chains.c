#include "formats/perfdata/deferred_chains.h"

static uint64_t key_of(int32_t tid, uint64_t cookie)
{
	return hash_bytes(&cookie, sizeof(cookie), (uint32_t)tid);
}

bool deferred_chains_add(struct deferred_chains *chains, int32_t tid, struct cursor in)
{
	uint64_t cookie = cursor_u64(&in), count = cursor_u64(&in);

	if (cursor_overran(&in) || count > cursor_left(&in) / sizeof(uint64_t))
		return false;
	uint64_t size = count * sizeof(uint64_t), contents = hash_bytes(in.at, size, 0);

	if (!map_get(&chains->by_contents, contents)) {
		struct cursor kept = cursor_over(arena_copy(&chains->arena, in.at, size), size);

		kept.swapped = in.swapped;
		map_put_pointer(&chains->by_contents, contents, arena_copy(&chains->arena, &kept, sizeof(kept)));
	}
	map_put(&chains->by_cookie, key_of(tid, cookie), map_get(&chains->by_contents, contents));
	return true;
}

struct cursor deferred_chains_find(const struct deferred_chains *chains, int32_t tid, uint64_t cookie)
{
	const struct cursor *chain = map_get_pointer(&chains->by_cookie, key_of(tid, cookie));

	return chain ? *chain : cursor_over(NULL, 0);
}

void deferred_chains_deinit(struct deferred_chains *chains)
{
	map_deinit(&chains->by_cookie);
	map_deinit(&chains->by_contents);
	arena_deinit(&chains->arena);
}
