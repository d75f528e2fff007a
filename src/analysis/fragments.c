#include "analysis/fragments.h"

/* What two parts of a call have in common where they meet. `flags` are those of the enter or the exit there. */
static uint64_t key_of(const struct fragments *fragments, const struct fragment *part, unsigned flags)
{
	if (flags & EVENT_CARRIED)
		return hash_bytes((uint32_t[]){ part->task, part->height, part->group }, 3 * sizeof(uint32_t), 0);

	uint32_t process = (uint32_t)catalog_task(fragments->catalog, part->task)->pid;
	return hash_bytes((uint32_t[]){ process, part->depth, part->group }, 3 * sizeof(uint32_t),
			  map_get(&fragments->stack_by_task, part->task) + 1);
}

static void join(struct fragments *fragments, const struct fragment *part)
{
	uint64_t self = part->value;

	if (!part->group) {
		map_put(&fragments->stack_by_task, part->task, part->value);
		return;
	}
	if (part->enter_flags & EVENT_PARTIAL) {
		uint64_t key = key_of(fragments, part, part->enter_flags);

		self += map_get(&fragments->self_so_far, key);
		map_put(&fragments->self_so_far, key, 0);
	}
	if (part->exit_flags & EVENT_PARTIAL) {
		map_put(&fragments->self_so_far, key_of(fragments, part, part->exit_flags), self);
	} else {
		array_extend(&fragments->by_group, (size_t)part->group + 1);
		spread_add(&fragments->by_group.items[part->group], self);
	}
}

static int compare_fragments(const void *left, const void *right)
{
	const struct fragment *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->serial, b->serial);
}

void fragments_add(struct fragments *fragments, const struct fragment *added, size_t count, uint64_t horizon)
{
	for (size_t i = 0; i < count; i++) {
		array_push(&fragments->waiting, added[i]);
		array_last(&fragments->waiting)->serial = fragments->added++;
	}
	/* Those of a long, quiet segment wait through many others, and are not sorted again for each. */
	if (!fragments->waiting.count ||
	    (fragments->waiting.count < 2 * fragments->left_waiting && horizon != UINT64_MAX))
		return;
	array_sort(&fragments->waiting, compare_fragments);

	struct fragment *waiting = fragments->waiting.items;
	size_t due = array_rank_by(&fragments->waiting, time, horizon);
	for (size_t i = 0; i < due; i++)
		join(fragments, &waiting[i]);
	fragments->left_waiting = fragments->waiting.count -= due;
	memmove(waiting, waiting + due, fragments->waiting.count * sizeof(*waiting));
}

void fragments_deinit(struct fragments *fragments)
{
	array_deinit(&fragments->waiting);
	array_deinit(&fragments->by_group);
	map_deinit(&fragments->self_so_far);
	map_deinit(&fragments->stack_by_task);
}
