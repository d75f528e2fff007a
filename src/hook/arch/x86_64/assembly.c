/* Writes the area and the patches. The runtime's hooks.S describes the thunks that its routines expect. */
#include "base/map.h"
#include "hook/arch/x86_64/detour.h"
#include "hook/arch/x86_64/numbering.h"
#include "wire/log.h"

enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, PUSH_RSP = 0x54, NOP = 0x90, TRAP = 0xcc, THUNK_ALIGNMENT = 16 };

#define EMIT(assembler, ...)                                                     \
	buffer_append(&(assembler)->out->area, (const uint8_t[]){ __VA_ARGS__ }, \
		      sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* Each needs those before it: an island may lie in evicted bytes, and a slide ends in the next function's jump. */
enum stage { STAGE_EVICTION, STAGE_ISLAND, STAGE_REDIRECT, STAGE_ENTRY, STAGE_SLIDE };

/* A field that leads to one of the unit's own instructions, which may yet turn out to have moved. */
struct pending_branch {
	uint32_t field;
	uint64_t target;
};

/* A thunk's field that leads to its capture, which is written after all code. */
struct pending_capture {
	uint32_t field, tag;
	const struct capture *capture;
};

struct assembler {
	struct rewrite *out;
	const struct survey *survey;
	const struct elf_file *file;
	uint64_t image_low;
	uint32_t *import_thunks; /* offsets in the area; 0 for an import that has none */
	struct map moved; /* from the addresses of moved branch targets to offsets in the area */
	ARRAY(struct pending_branch) pending;
	size_t moved_slot_uses;
	ARRAY(struct pending_capture) captures;
};

static uint32_t here(const struct assembler *assembler)
{
	return (uint32_t)assembler->out->area.size;
}

static void set_origin_and_stack(struct assembler *assembler, uint32_t original, unsigned pushed)
{
	struct rewrite *out = assembler->out;

	if (!out->origins.count || array_last(&out->origins)->original != original ||
	    array_last(&out->origins)->pushed != pushed)
		array_push(&out->origins, (struct wire_origin){ here(assembler), pushed, original });
}

static void set_origin(struct assembler *assembler, uint32_t original)
{
	set_origin_and_stack(assembler, original, 0);
}

static void stand_for(struct assembler *assembler, uint64_t address)
{
	set_origin(assembler, (uint32_t)(address - assembler->image_low));
}

static void write_field(struct assembler *assembler, uint32_t field, uint32_t value)
{
	memcpy(assembler->out->area.bytes + field, &value, sizeof(value));
}

/* These end an instruction with a displacement: to a place in the area, or to one in the module. */
static void emit_to_area(struct assembler *assembler, uint32_t offset)
{
	buffer_u32(&assembler->out->area, offset - (here(assembler) + 4));
}

static void emit_to_module(struct assembler *assembler, uint64_t address)
{
	array_push(&assembler->out->fixups, here(assembler));
	emit_to_area(assembler, (uint32_t)address);
}

static void align(struct assembler *assembler)
{
	buffer_fill(&assembler->out->area, (char)TRAP, -here(assembler) % THUNK_ALIGNMENT);
}

static void emit_routine_call(struct assembler *assembler, enum wire_routine routine, uint32_t tag)
{
	EMIT(assembler, 0xff, 0x15); /* call *routine(%rip) */
	emit_to_area(assembler, routine * sizeof(uint64_t));
	EMIT(assembler, 0xff, 0x64, 0x24, 0xf0); /* jmp *-16(%rsp) */
	buffer_u32(&assembler->out->area, tag);
}

static void emit_capture_call(struct assembler *assembler, const struct capture *capture, uint32_t tag)
{
	emit_routine_call(assembler, ROUTINE_CAPTURE, 0);
	array_push(&assembler->captures, (struct pending_capture){ here(assembler) - 4, tag, capture });
}

static void emit_captures(struct assembler *assembler)
{
	array_for_each(pending, &assembler->captures) {
		write_field(assembler, pending->field, here(assembler) - (pending->field + 4));
		capture_write(pending->capture, pending->tag, &assembler->out->area);
	}
	align(assembler);
}

static void emit_lea_of_argument(struct assembler *assembler, unsigned argument)
{
	static const uint8_t registers[] = { RDI, RSI, RDX, RCX, R8, R9 };

	EMIT(assembler, registers[argument] >= R8 ? 0x4c : 0x48, 0x8d, (uint8_t)(registers[argument] % 8 << 3 | 5));
}

static void emit_stand_in(struct assembler *assembler, const struct thunk *thunk)
{
	enum { JUMP_THROUGH_SLOT_SIZE = 6 };

	if (thunk->service.companion) {
		emit_lea_of_argument(assembler, thunk->service.argument_count + 1U);
		emit_to_module(assembler, thunk->companion);
	}
	emit_lea_of_argument(assembler, thunk->service.argument_count);
	buffer_u32(&assembler->out->area, JUMP_THROUGH_SLOT_SIZE);
	EMIT(assembler, 0xff, 0x25); /* jmp *routine(%rip) */
	emit_to_area(assembler, thunk->service.which * sizeof(uint64_t));
}

static void emit_thunk(struct assembler *assembler, const struct thunk *thunk)
{
	static const uint8_t kinds[] = {
		[LOG_CALL] = WIRE_ENTER, [LOG_UNWATCHED_CALL] = WIRE_UNWATCHED, [LOG_LANDING] = WIRE_LANDING
	};

	if (thunk->logs && thunk->capture)
		emit_capture_call(assembler, thunk->capture, wire_tag(kinds[thunk->logs], thunk->function));
	else if (thunk->logs == LOG_CALL)
		emit_routine_call(assembler, ROUTINE_ENTER, wire_tag(WIRE_ENTER, thunk->function));
	else if (thunk->logs == LOG_UNWATCHED_CALL)
		emit_routine_call(assembler, ROUTINE_ENTER_UNWATCHED, wire_tag(WIRE_ENTER, thunk->function));
	else if (thunk->logs == LOG_LANDING)
		emit_routine_call(assembler, ROUTINE_MARK, wire_tag(WIRE_LANDING, 0));

	if (thunk->service.kind == SERVICE_OBSERVE)
		emit_routine_call(assembler, ROUTINE_OBSERVE, thunk->service.which);
	else if (thunk->service.kind == SERVICE_STAND_IN)
		emit_stand_in(assembler, thunk);
}

static void emit_import_thunks(struct assembler *assembler)
{
	const struct code_map *map = assembler->survey->map;

	set_origin(assembler, ORIGIN_ENTRY);
	for (size_t i = 0; i < map->imports.count; i++) {
		if (thunk_is_empty(&assembler->out->import_thunks[i]))
			continue;
		align(assembler);
		assembler->import_thunks[i] = here(assembler);
		emit_thunk(assembler, &assembler->out->import_thunks[i]);
		EMIT(assembler, 0xff, 0x25); /* jmp *slot(%rip) */
		emit_to_module(assembler, map->imports.items[i].slot);
	}
}

static uint32_t import_thunk_of(const struct assembler *assembler, const struct reference *reference)
{
	const struct code_map *map = assembler->survey->map;
	const struct import *import = reference->kind > REFERENCE_JUMP ? code_map_import_at(map, reference->to) : NULL;

	return import ? assembler->import_thunks[import - map->imports.items] : 0;
}

/* The thunk that takes the place of the slot that `step` uses, or 0. */
static uint32_t import_thunk_at(const struct assembler *assembler, const struct instruction *step)
{
	const struct survey *survey = assembler->survey;
	size_t rank = step->field_size && step->modrm ? array_rank_by(&survey->references, from, step->address) : 0;

	return rank && survey->references.items[rank - 1].from == step->address ?
		       import_thunk_of(assembler, &survey->references.items[rank - 1]) :
		       0;
}

static void emit_copy(struct assembler *assembler, const struct instruction *step)
{
	uint32_t start = here(assembler);

	buffer_append(&assembler->out->area, step->bytes, step->length);
	if (step->field_size) {
		write_field(assembler, start + step->field, (uint32_t)step->target - here(assembler));
		array_push(&assembler->out->fixups, start + step->field);
	}
}

/*
 * The callee must find the original return address, for exceptions and for its own use. A call whose return address is
 * then replaced leaves the processor's return stack as deep as the real one.
 */
static void emit_moved_call(struct assembler *assembler, const struct instruction *step, uint32_t import_thunk)
{
	uint32_t original = (uint32_t)(step->address - assembler->image_low);
	bool is_computed = step->flow == FLOW_CALL_INDIRECT && !import_thunk;

	if (is_computed) {
		uint32_t start = here(assembler);

		emit_copy(assembler, step);
		assembler->out->area.bytes[start + step->modrm] |= 4 << 3; /* call becomes push */
		set_origin_and_stack(assembler, original, 1);
		EMIT(assembler, 0x8f, 0x44, 0x24, 0xe0); /* pop -32(%rsp) */
		set_origin(assembler, original);
	}
	EMIT(assembler, CALL, 1, 0, 0, 0, TRAP);
	set_origin_and_stack(assembler, original, 1);
	EMIT(assembler, 0x50); /* push %rax */
	set_origin_and_stack(assembler, original, 2);
	EMIT(assembler, 0x48, 0x8d, 0x05); /* lea return_address(%rip), %rax */
	emit_to_module(assembler, instruction_end(step));
	EMIT(assembler, 0x48, 0x89, 0x44, 0x24, 0x08, 0x58); /* mov %rax, 8(%rsp); pop %rax */
	set_origin(assembler, ORIGIN_ENTRY);
	if (is_computed) {
		EMIT(assembler, 0xff, 0x64, 0x24, 0xe8); /* jmp *-24(%rsp) */
		return;
	}
	EMIT(assembler, JUMP);
	if (import_thunk)
		emit_to_area(assembler, import_thunk);
	else
		emit_to_module(assembler, step->target);
}

static void emit_moved_branch(struct assembler *assembler, const struct unit *unit, const struct instruction *step)
{
	if (step->flow == FLOW_LOOP) {
		buffer_append(&assembler->out->area, step->bytes, step->field);
		EMIT(assembler, SHORT_JUMP_SIZE, SHORT_JUMP, JUMP_SIZE);
	}
	if (step->flow == FLOW_BRANCH)
		EMIT(assembler, 0x0f, 0x80 | (step->bytes[step->field - 1] & 0x0f));
	else
		EMIT(assembler, JUMP);

	if (step->target - unit->address < unit->size) {
		array_push(&assembler->pending, (struct pending_branch){ here(assembler), step->target });
		buffer_u32(&assembler->out->area, 0);
	} else {
		emit_to_module(assembler, step->target);
	}
}

/* A probe is a nop, and is hooked by moving it, whether that is done for its own sake or for another hook's. */
static void emit_probes_at(struct assembler *assembler, uint64_t address)
{
	probe_sites *probes = &assembler->out->probes;

	for (size_t rank = array_rank_by(probes, address, address); rank-- && probes->items[rank].address == address;) {
		struct probe_site *site = &probes->items[rank];

		EMIT(assembler, 0x48, 0x8d, 0x64, 0x24, (uint8_t)-RED_ZONE_SIZE); /* lea -128(%rsp), %rsp */
		set_origin(assembler, ORIGIN_NONE);
		emit_capture_call(assembler, site->capture, wire_tag(WIRE_NOTE, site->number));
		EMIT(assembler, 0x48, 0x8d, 0xa4, 0x24, RED_ZONE_SIZE, 0, 0, 0); /* lea 128(%rsp), %rsp */
		stand_for(assembler, address);
		site->is_hooked = true;
	}
}

static void emit_moved(struct assembler *assembler, const struct unit *unit, const struct instruction *step)
{
	uint32_t import_thunk = import_thunk_at(assembler, step);

	stand_for(assembler, step->address);
	assembler->moved_slot_uses += import_thunk != 0;
	if (survey_is_marked(assembler->survey, MARK_TARGET, step->address))
		map_put(&assembler->moved, step->address, here(assembler));
	emit_probes_at(assembler, step->address);

	if (instruction_is_call(step)) {
		emit_moved_call(assembler, step, import_thunk);
	} else if (instruction_is_direct_branch(step)) {
		emit_moved_branch(assembler, unit, step);
	} else if (import_thunk) {
		if (step->flow == FLOW_JUMP_INDIRECT)
			EMIT(assembler, JUMP);
		else
			EMIT(assembler, step->bytes[step->modrm - 2], 0x8d,
			     step->bytes[step->modrm]); /* mov becomes lea */
		emit_to_area(assembler, import_thunk);
	} else if (step->flow != FLOW_NOP) {
		emit_copy(assembler, step);
	}
}

static uint32_t emit_detour(struct assembler *assembler, const struct detour *detour)
{
	struct cursor code = instructions_at(assembler->file, detour->address, detour->length);
	struct instruction step = { 0 };

	align(assembler);
	uint32_t start = here(assembler);
	stand_for(assembler, detour->address);
	emit_thunk(assembler, &detour->thunk);
	while (instruction_read(&code, &step))
		emit_moved(assembler, detour->unit, &step);
	if (detour->falls_through && !instruction_is_call(&step)) {
		stand_for(assembler, detour->address + detour->length);
		EMIT(assembler, JUMP);
		emit_to_module(assembler, detour->address + detour->length);
	}
	return start;
}

/* Goes to `thunk` unless the function before has slid here, and otherwise drops its mark and goes to `earlier`. */
static uint32_t emit_slide_test(struct assembler *assembler, uint32_t thunk, uint32_t earlier)
{
	uint32_t start = here(assembler);

	set_origin(assembler, ORIGIN_NONE);
	EMIT(assembler, 0x51, 0x48, 0x8b, 0x4c, 0x24, 0x08); /* push %rcx; mov 8(%rsp), %rcx */
	EMIT(assembler, 0x48, 0xf7, 0xd1, 0x48, 0x8d, 0x4c, 0x0c, 0x11); /* not %rcx; lea 17(%rsp,%rcx), %rcx */
	EMIT(assembler, 0xe3, 1 + JUMP_SIZE, 0x59, JUMP); /* jrcxz slid; pop %rcx; jmp thunk */
	emit_to_area(assembler, thunk);
	EMIT(assembler, 0x59, 0x48, 0x8d, 0x64, 0x24, 0x08, JUMP); /* slid: pop %rcx; lea 8(%rsp), %rsp; jmp earlier */
	emit_to_area(assembler, earlier);
	return start;
}

static struct wire_patch *add_patch(struct assembler *assembler, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct wire_patch patch = {
		.address = address, .size = (uint8_t)size, .field = WIRE_NO_FIELD, .stage = STAGE_REDIRECT
	};

	memcpy(patch.before, elf_file_at(assembler->file, address).at, size);
	memcpy(patch.after, bytes, size);
	array_push(&assembler->out->patches, patch);
	return array_last(&assembler->out->patches);
}

static struct wire_patch *last_patch(const struct assembler *assembler)
{
	return array_last(&assembler->out->patches);
}

/* The function whose calls are all that the thunk is there for, or 0. */
static uint32_t function_served_by(const struct thunk *thunk)
{
	return thunk->logs == LOG_CALL && !thunk->service.kind ? thunk->function : 0;
}

/* `opcode`, and after it a displacement to `offset` in the area. */
static void patch_to_area(struct assembler *assembler, uint64_t address, const uint8_t *opcode, size_t opcode_size,
			  uint32_t offset)
{
	uint8_t bytes[WIRE_PATCH_BYTES];
	uint32_t displacement = offset - (uint32_t)(address + opcode_size + sizeof(displacement));

	memcpy(bytes, opcode, opcode_size);
	memcpy(bytes + opcode_size, &displacement, sizeof(displacement));
	add_patch(assembler, address, bytes, opcode_size + sizeof(displacement))->field = (uint8_t)opcode_size;
}

static void patch_jump(struct assembler *assembler, uint64_t address, uint32_t offset)
{
	patch_to_area(assembler, address, (const uint8_t[]){ JUMP }, 1, offset);
}

/* The unwind rules of the code around an island do not hold for it. */
static void patch_island(struct assembler *assembler, uint64_t island, uint64_t stands_for, uint32_t offset)
{
	patch_jump(assembler, island, offset);
	last_patch(assembler)->stage = STAGE_ISLAND;
	array_push(&assembler->out->islands,
		   (struct wire_origin){ .offset = (uint32_t)(island - assembler->image_low),
					 .original = (uint32_t)(stands_for - assembler->image_low) });
}

static void patch_departure(struct assembler *assembler, const struct detour *detour, uint32_t thunk)
{
	uint8_t to_island[] = { SHORT_JUMP, (uint8_t)(detour->island - (detour->address + SHORT_JUMP_SIZE)) };

	switch (detour->departure) {
	case DEPART_JUMP:
		patch_jump(assembler, detour->address, thunk);
		last_patch(assembler)->stage = detour->is_eviction ? STAGE_EVICTION : STAGE_ENTRY;
		break;
	case DEPART_SHORT_JUMP:
		patch_island(assembler, detour->island, detour->address, thunk);
		add_patch(assembler, detour->address, to_island, sizeof(to_island))->stage = STAGE_ENTRY;
		break;
	case DEPART_SLIDE:
		add_patch(assembler, detour->address, (const uint8_t[]){ PUSH_RSP, NOP, NOP, NOP }, detour->unit->room)
			->stage = STAGE_SLIDE;
		break;
	}
}

static void emit_detours(struct assembler *assembler, const struct placement *placement)
{
	uint32_t slid = 0; /* where to go if the function just before this one has slid into it */

	array_for_each(detour, &placement->detours) {
		size_t slot_uses = assembler->moved_slot_uses;
		uint32_t thunk = emit_detour(assembler, detour);
		bool stands_alone = !slid && detour->departure != DEPART_SLIDE &&
				    slot_uses == assembler->moved_slot_uses;

		if (slid)
			thunk = emit_slide_test(assembler, thunk, slid);
		slid = detour->departure == DEPART_SLIDE ? thunk : 0;
		patch_departure(assembler, detour, thunk);
		last_patch(assembler)->function = stands_alone ? function_served_by(&detour->thunk) : 0;
	}
	set_origin(assembler, ORIGIN_NONE);
}

static void resolve_branches(struct assembler *assembler, const struct placement *placement)
{
	array_for_each(branch, &assembler->pending) {
		uint32_t copy = (uint32_t)map_get(&assembler->moved, branch->target);

		write_field(assembler, branch->field, (copy ?: (uint32_t)branch->target) - (branch->field + 4));
		if (!copy)
			array_push(&assembler->out->fixups, branch->field);
	}
	array_for_each(redirect, &placement->redirects) {
		const struct instruction *branch = &redirect->branch;
		uint32_t copy = (uint32_t)map_get(&assembler->moved, branch->target);
		uint8_t to_island = (uint8_t)(redirect->island - instruction_end(branch));

		if (redirect->island) {
			add_patch(assembler, branch->address + branch->field, &to_island, 1);
			patch_island(assembler, redirect->island, branch->target, copy);
		} else {
			patch_to_area(assembler, branch->address + branch->field, branch->bytes, 0, copy);
		}
	}
}

/* Each use of a slot is rewritten to the same length, so a call's return address stays what it was. */
static void patch_slot_uses(struct assembler *assembler)
{
	enum { SLOT_CALL_SIZE = 6, SLOT_LOAD_SIZE = 7, ADDRESS_SIZE_PREFIX = 0x67 };

	array_for_each(use, &assembler->survey->references) {
		uint32_t thunk = import_thunk_of(assembler, use);

		if (!thunk || survey_is_marked(assembler->survey, MARK_CLAIMED, use->from))
			continue;

		const uint8_t *bytes = elf_file_at(assembler->file, use->from).at;
		if (use->kind == REFERENCE_SLOT_JUMP)
			patch_jump(assembler, use->from, thunk);
		else if (use->kind == REFERENCE_SLOT_CALL)
			patch_to_area(assembler, use->from + use->length - SLOT_CALL_SIZE,
				      (const uint8_t[]){ ADDRESS_SIZE_PREFIX, CALL }, 2, thunk);
		else if (use->length == SLOT_LOAD_SIZE)
			patch_to_area(assembler, use->from, (const uint8_t[]){ bytes[0], 0x8d, bytes[2] }, 3, thunk);
		else
			continue;

		const struct code_map *map = assembler->survey->map;
		last_patch(assembler)->function = function_served_by(
			&assembler->out->import_thunks[code_map_import_at(map, use->to) - map->imports.items]);
	}
}

static int compare_patches(const void *left, const void *right)
{
	const struct wire_patch *a = left, *b = right;

	return COMPARE(a->stage, b->stage) ?: COMPARE(b->address, a->address);
}

/* The probes of one name share a semaphore, which lies in writable data. */
static void raise_semaphores(struct assembler *assembler)
{
	struct map raised = { 0 };

	array_for_each(site, &assembler->out->probes) {
		struct cursor initial = elf_file_at(assembler->file, site->semaphore);
		uint16_t count = cursor_u16(&initial) + 1;

		if (site->is_hooked && site->semaphore && !cursor_overran(&initial) &&
		    !map_get(&raised, site->semaphore) &&
		    (elf_file_segment_at(assembler->file, site->semaphore)->p_flags & PF_W)) {
			add_patch(assembler, site->semaphore, (const uint8_t *)&count, sizeof(count));
			map_put(&raised, site->semaphore, true);
		}
	}
	map_deinit(&raised);
}

void machine_rewrite(struct rewrite *rewrite, struct survey *survey, uint64_t image_low)
{
	AUTO_FREE uint32_t *import_thunks = memory_allocate(survey->map->imports.count, sizeof(uint32_t));
	struct assembler assembler = { rewrite, survey, survey->map->file, image_low, .import_thunks = import_thunks };
	struct placement placement;

	placement_init(&placement, rewrite, survey);
	buffer_fill(&rewrite->area, 0, WIRE_ROUTINES * sizeof(uint64_t));
	emit_import_thunks(&assembler);
	emit_detours(&assembler, &placement);
	resolve_branches(&assembler, &placement);
	patch_slot_uses(&assembler);
	raise_semaphores(&assembler);
	array_sort(&rewrite->patches, compare_patches);
	align(&assembler);
	emit_captures(&assembler);

	placement_deinit(&placement);
	map_deinit(&assembler.moved);
	array_deinit(&assembler.pending);
	array_deinit(&assembler.captures);
}
