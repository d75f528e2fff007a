#include "symbols/inlining.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "model/address_space.h"
#include "symbols/inflated_dwarf.h"

enum { NO_SCOPE = UINT32_MAX, NESTING_LIMIT = 512 };

/* A compilation unit, or a call that was inlined into one's code. */
struct scope {
	Dwarf_Die die;
	uint32_t outer;
	bool is_read; /* for a unit: its calls have been added */
};

/* Scopes are laid over one another as maps are, outermost first, so the one that shows is the innermost. */
struct inlining {
	struct inflated_dwarf debug;
	ARRAY(struct scope) scopes;
	struct address_spaces layers;
};

/* The linker leaves the code that it discarded at address 0. */
static uint32_t add_scope(struct inlining *inlining, Dwarf_Die *extent, const Dwarf_Die *die, uint32_t outer)
{
	struct mapping piece = { .object = (uint32_t)inlining->scopes.count };
	Dwarf_Addr base;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(extent, next, &base, &piece.start, &piece.end)) > 0;)
		if (piece.start)
			address_spaces_map(&inlining->layers, 0, 0, &piece);
	array_push(&inlining->scopes, (struct scope){ .die = *die, .outer = outer });
	return piece.object;
}

static bool has_code(Dwarf_Die *function)
{
	Dwarf_Addr base, low, high;

	return dwarf_ranges(function, 0, &base, &low, &high) > 0 && low;
}

static void add_calls(struct inlining *inlining, Dwarf_Die *parent, uint32_t unit, uint32_t outer, unsigned depth)
{
	Dwarf_Die die;

	if (depth > NESTING_LIMIT || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && outer != NO_SCOPE)
			add_calls(inlining, &die, unit, add_scope(inlining, &die, &die, outer), depth + 1);
		else if (tag == DW_TAG_subprogram)
			add_calls(inlining, &die, unit, has_code(&die) ? unit : NO_SCOPE, depth + 1);
		else if (tag != DW_TAG_enumeration_type && dwarf_haschildren(&die) > 0)
			add_calls(inlining, &die, unit, outer, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

struct inlining *inlining_create(const struct elf_file *file)
{
	struct inlining *inlining = NEW(struct inlining);
	Dwarf_Die die, split;
	uint8_t type;

	inflated_dwarf_init(&inlining->debug, file);

	Dwarf *dwarf = inlining->debug.dwarf;
	if (!dwarf) {
		inlining_destroy(inlining);
		return NULL;
	}
	for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0;)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_scope(inlining, &die, type == DW_UT_skeleton && split.addr ? &split : &die, NO_SCOPE);
	return inlining;
}

void inlining_destroy(struct inlining *inlining)
{
	if (!inlining)
		return;
	address_spaces_deinit(&inlining->layers);
	array_deinit(&inlining->scopes);
	inflated_dwarf_deinit(&inlining->debug);
	free(inlining);
}

static struct scope *innermost_scope(struct inlining *inlining, uint64_t address)
{
	const struct mapping *piece = address_space_find(address_spaces_at(&inlining->layers, 0, 0), address);
	struct scope *scope = piece ? &inlining->scopes.items[piece->object] : NULL;

	if (!scope || scope->outer != NO_SCOPE || scope->is_read)
		return scope;
	Dwarf_Die unit = scope->die;

	scope->is_read = true;
	add_calls(inlining, &unit, piece->object, NO_SCOPE, 0);
	return innermost_scope(inlining, address);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_of(Dwarf_Die *call)
{
	const char *mangled = text_of(call, DW_AT_linkage_name) ?: text_of(call, DW_AT_MIPS_linkage_name);

	/* In C, a linkage name is only an alias, such as glibc's __GI_ ones. */
	if (mangled && mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R'))
		return mangled;
	return text_of(call, DW_AT_name) ?: mangled;
}

static void locate_code(Dwarf_Die *unit, uint64_t address, struct inline_level *level)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (dwarf_lineno(line, &number) == 0) {
		level->file = dwarf_linesrc(line, NULL, NULL);
		level->line = (uint32_t)number;
	}
}

static void locate_call(Dwarf_Die *unit, Dwarf_Die *call, struct inline_level *level)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	level->file = dwarf_filesrc(files, file, NULL, NULL);
	level->line = (uint32_t)line;
}

void inlining_find(struct inlining *inlining, uint64_t address, bool with_lines, inline_levels *levels)
{
	struct scope *scope = inlining ? innermost_scope(inlining, address) : NULL, *unit = scope;
	struct inline_level level = { 0 };

	while (unit && unit->outer != NO_SCOPE)
		unit = &inlining->scopes.items[unit->outer];
	if (unit && with_lines) {
		level.folder = text_of(&unit->die, DW_AT_comp_dir);
		locate_code(&unit->die, address, &level);
	}
	for (levels->count = 0; scope != unit; scope = &inlining->scopes.items[scope->outer]) {
		level.function = function_of(&scope->die);
		if (level.function)
			array_push(levels, level);
		level = (struct inline_level){ .folder = level.folder };
		if (with_lines)
			locate_call(&unit->die, &scope->die, &level);
	}
	array_push(levels, level);
}
