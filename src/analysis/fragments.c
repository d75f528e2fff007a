#include "analysis/fragments.h"

static uint64_t key_of(uint32_t owner, uint32_t level, uint32_t group, uint64_t stack)
{
	return hash_bytes((uint32_t[]){ owner, level, group }, 3 * sizeof(uint32_t), stack);
}

static uint64_t take(struct map *map, uint64_t key)
{
	uint64_t value = map_get(map, key);

	map_put(map, key, 0);
	return value;
}

static void end_call(struct fragments *fragments, uint32_t group, uint64_t self)
{
	array_extend(&fragments->by_group, (size_t)group + 1);
	spread_add(&fragments->by_group.items[group], self);
}

/* What is carried over a seam is the self time, doubled, plus 1 if the call has been resumed. */
static void join_at_seams(struct fragments *fragments, const struct fragment *part)
{
	uint64_t seam = key_of(part->task, part->height, part->group, 0);
	uint64_t before = part->enter_flags & EVENT_CARRIED ? take(&fragments->carried, seam) :
							      (part->enter_flags & EVENT_PAUSED) != 0;
	uint64_t self = before / 2 + part->value;
	bool was_resumed = before % 2, is_last = !(part->exit_flags & EVENT_PAUSED);

	if (part->exit_flags & EVENT_CARRIED) {
		map_put(&fragments->carried, seam, 2 * self + was_resumed);
	} else if (is_last && !was_resumed) {
		end_call(fragments, part->group, self);
	} else if (is_last || self) {
		uint64_t call = key_of((uint32_t)catalog_task(fragments->catalog, part->task)->pid, part->depth,
				       part->group, map_get(&fragments->stack_by_task, part->task));

		array_push(&fragments->waiting, (struct stint){ part->time, self, call, part->group, is_last });
	}
}

/* At one instant, what took time cannot have come after what ended a call in its place. */
static int compare_stints(const void *left, const void *right)
{
	const struct stint *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->is_last, b->is_last) ?: COMPARE(b->self, a->self);
}

static void join_stints(struct fragments *fragments, uint64_t horizon)
{
	struct stint *first = fragments->waiting.items, *end = first + fragments->waiting.count, *stint = first;

	array_sort(&fragments->waiting, compare_stints);
	for (; stint < end && stint->time < horizon; stint++) {
		uint64_t self = take(&fragments->paused, stint->call) + stint->self;

		if (stint->is_last)
			end_call(fragments, stint->group, self);
		else
			map_put(&fragments->paused, stint->call, self);
	}
	fragments->left_waiting = fragments->waiting.count = (size_t)(end - stint);
	memmove(first, stint, fragments->waiting.count * sizeof(*stint));
}

void fragments_add(struct fragments *fragments, const struct fragment *added, size_t count, uint64_t horizon)
{
	for (size_t i = 0; i < count; i++) {
		if (added[i].group)
			join_at_seams(fragments, &added[i]);
		else
			map_put(&fragments->stack_by_task, added[i].task, added[i].value);
	}
	/* The stints of a long, quiet segment wait through many others, and are not sorted again for each. */
	if (fragments->waiting.count > (horizon == UINT64_MAX ? 0 : 2 * fragments->left_waiting))
		join_stints(fragments, horizon);
}

void fragments_deinit(struct fragments *fragments)
{
	array_deinit(&fragments->waiting);
	array_deinit(&fragments->by_group);
	map_deinit(&fragments->carried);
	map_deinit(&fragments->paused);
	map_deinit(&fragments->stack_by_task);
}
