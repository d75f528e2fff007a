#include "hook/plan_writer.h"

#include <stdalign.h>
#include <sys/mman.h>

#include "base/map.h"

/* Code of this size that has neither symbols nor unwind entries, beside code that has, did not come from a compiler. */
enum { FOREIGN_GAP = 64 << 10 };

typedef ARRAY(struct wire_range) range_list;

static void add_range(range_list *ranges, uint64_t low, uint64_t high)
{
	if (ranges->count && array_last(ranges)->high == low)
		array_last(ranges)->high = high;
	else
		array_push(ranges, (struct wire_range){ low, high });
}

static uint32_t append_foreign_ranges(struct buffer *area, const struct code_map *map)
{
	range_list ranges = { 0 };
	uint64_t described = 0;

	array_for_each(unit, &map->units)
		described += unit->size;
	array_for_each(unit, &map->units) {
		uint32_t gap = unit->room - unit->size;

		if (unit->obstacle || (map->known_traits & KNOWN_SANITIZER))
			add_range(&ranges, unit->address, unit->address + unit->room);
		else if (gap >= FOREIGN_GAP && gap < described)
			add_range(&ranges, unit->address + unit->size, unit->address + unit->room);
	}
	buffer_append(area, ranges.items, ranges.count * sizeof(struct wire_range));
	free(ranges.items);
	return (uint32_t)ranges.count;
}

static uint32_t append_segments(struct buffer *out, const struct rewrite *rewrite, const struct elf_file *file)
{
	uint32_t count = 0;

	array_for_each(segment, &file->segments) {
		struct wire_segment patched = {
			.range = { UINT64_MAX, 0 },
			.protection = PROT_EXEC | (segment->p_flags & PF_R ? PROT_READ : 0) |
				      (segment->p_flags & PF_W ? PROT_WRITE : 0),
		};

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		array_for_each(patch, &rewrite->patches) {
			if (patch->address - segment->p_vaddr < segment->p_filesz) {
				patched.range.low = MIN(patched.range.low, patch->address);
				patched.range.high = MAX(patched.range.high, patch->address + patch->size);
			}
		}
		if (patched.range.high) {
			buffer_append(out, &patched, sizeof(patched));
			count++;
		}
	}
	return count;
}

static int compare_origins(const void *left, const void *right)
{
	const struct wire_origin *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

void plan_write(struct buffer *out, struct rewrite *rewrite, const struct code_map *map, struct wire_range image)
{
	struct buffer *area = &rewrite->area;
	struct wire_plan plan = {
		.image = image,
		.origin_count = (uint32_t)rewrite->origins.count,
		.fixup_count = (uint32_t)rewrite->fixups.count,
		.patch_count = (uint32_t)rewrite->patches.count,
	};

	plan.foreign_offset = (uint32_t)area->size;
	plan.foreign_count = append_foreign_ranges(area, map);
	plan.origin_offset = (uint32_t)area->size;
	buffer_append(area, rewrite->origins.items, rewrite->origins.count * sizeof(struct wire_origin));
	plan.island_offset = (uint32_t)area->size;
	plan.island_count = (uint32_t)rewrite->islands.count;
	array_sort(&rewrite->islands, compare_origins);
	buffer_append(area, rewrite->islands.items, rewrite->islands.count * sizeof(struct wire_origin));
	buffer_fill(area, 0, -area->size % alignof(struct wire_patch));
	plan.patch_offset = (uint32_t)area->size;
	buffer_append(area, rewrite->patches.items, rewrite->patches.count * sizeof(struct wire_patch));
	plan.fingerprint = hash_bytes(area->bytes, area->size, 0);
	plan.area_size = (uint32_t)area->size;

	buffer_fill(out, 0, sizeof(plan));
	buffer_append(out, area->bytes, area->size);
	buffer_append(out, rewrite->fixups.items, rewrite->fixups.count * sizeof(uint32_t));
	plan.segment_count = append_segments(out, rewrite, map->file);
	memcpy(out->bytes, &plan, sizeof(plan));
}
