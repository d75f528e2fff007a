#include "symbols/signatures.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/debug_file.h"
#include "symbols/dwarf_types.h"
#include "symbols/omitted_parameters.h"

enum { SCOPE_LIMIT = 32 };

struct signatures {
	struct elf_file *debug_file;
	Dwarf *dwarf;
	struct dwarf_types types;
	struct arena entries;
	struct map functions; /* Dwarf_Die, by address */
	struct map enums, variables; /* Dwarf_Die, by the hash of its name */
};

struct declared_parameter {
	uint64_t order;
	Dwarf_Die entry;
};

typedef ARRAY(struct declared_parameter) declared_list;

static void remember(struct signatures *signatures, struct map *map, uint64_t key, const Dwarf_Die *entry)
{
	if (!map_get(map, key))
		map_put_pointer(map, key, arena_copy(&signatures->entries, entry, sizeof(*entry)));
}

/* The linker leaves the code that it discarded at address 0. */
static void index_function(struct signatures *signatures, Dwarf_Die *function)
{
	Dwarf_Addr base, low, high;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(function, next, &base, &low, &high)) > 0;)
		if (low)
			remember(signatures, &signatures->functions, low, function);
}

static void index_enum(struct signatures *signatures, Dwarf_Die *entry)
{
	Dwarf_Die type;

	if (dwarf_diename(entry) && dwarf_peel_type(entry, &type) == 0 && dwarf_tag(&type) == DW_TAG_enumeration_type)
		remember(signatures, &signatures->enums, hash_string(dwarf_diename(entry), 0), &type);
}

/* A lambda, or a member of a local class, is described inside the function that holds it. */
static void index_scope(struct signatures *signatures, Dwarf_Die *scope, unsigned depth)
{
	bool is_global = !depth || dwarf_tag(scope) == DW_TAG_namespace;

	dwarf_for_each_child(child, scope)
	{
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			index_function(signatures, &child);
		if (tag == DW_TAG_variable && is_global && dwarf_diename(&child))
			remember(signatures, &signatures->variables, hash_string(dwarf_diename(&child), 0), &child);
		if (tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef)
			index_enum(signatures, &child);
		else if (tag != DW_TAG_inlined_subroutine && depth < SCOPE_LIMIT)
			index_scope(signatures, &child, depth + 1);
	}
}

struct signatures *signatures_create(const struct elf_file *file)
{
	struct signatures *signatures = NEW(struct signatures);
	Dwarf_Die unit, split;
	uint8_t type;

	if (!elf_file_has_dwarf(file))
		signatures->debug_file = debug_file_find(file);
	signatures->dwarf = dwarf_begin_elf((signatures->debug_file ?: file)->elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *at = NULL;
	     signatures->dwarf && !dwarf_get_units(signatures->dwarf, at, &at, NULL, &type, &unit, &split);)
		index_scope(signatures, type == DW_UT_skeleton && split.addr ? &split : &unit, 0);
	return signatures;
}

void signatures_destroy(struct signatures *signatures)
{
	if (!signatures)
		return;
	dwarf_types_deinit(&signatures->types);
	arena_deinit(&signatures->entries);
	map_deinit(&signatures->functions);
	map_deinit(&signatures->enums);
	map_deinit(&signatures->variables);
	dwarf_end(signatures->dwarf);
	elf_file_destroy(signatures->debug_file);
	free(signatures);
}

/* A clone lists its parameters in any order, and its origin has them as they were declared. */
static uint64_t order_of(Dwarf_Die entry)
{
	Dwarf_Attribute origin;

	for (unsigned i = 0; i < SCOPE_LIMIT && dwarf_attr(&entry, DW_AT_abstract_origin, &origin); i++)
		dwarf_formref_die(&origin, &entry);
	return dwarf_dieoffset(&entry);
}

static int compare_order(const void *a, const void *b)
{
	return COMPARE(((const struct declared_parameter *)a)->order, ((const struct declared_parameter *)b)->order);
}

static void list_parameters(Dwarf_Die *function, declared_list *list)
{
	dwarf_for_each_child(child, function)
	{
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			array_push(list, (struct declared_parameter){ order_of(child), child });
		else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
			dwarf_for_each_child(packed, &child)
				array_push(list, (struct declared_parameter){ order_of(packed), packed });
	}
}

static void place_constant(struct parameter *parameter, Dwarf_Attribute *value)
{
	Dwarf_Block block;
	Dwarf_Word number = 0;

	parameter->place = IS_CONSTANT;
	if (dwarf_formblock(value, &block) == 0 && block.length <= sizeof(number))
		memcpy(&number, block.data, block.length);
	else if (dwarf_formudata(value, &number))
		parameter->place = PLACED_NOWHERE;
	parameter->number = (int64_t)number;
}

/* A place in the function's own frame is filled only by its prologue, from where the convention says. */
static void place_by_location(struct parameter *parameter, Dwarf_Attribute *location, uint64_t address,
			      bool frame_is_callers)
{
	Dwarf_Op *steps;
	size_t count;

	parameter->place = PLACED_NOWHERE;
	if (dwarf_getlocation_addr(location, address, &steps, &count, 1) != 1 || !count)
		return;

	unsigned first = steps->atom;
	parameter->number = (int64_t)steps->number;
	if (count == 1 && first >= DW_OP_reg0 && first <= DW_OP_reg31) {
		parameter->place = PLACED_IN_REGISTER;
		parameter->number = first - DW_OP_reg0;
	} else if (count == 1 && first == DW_OP_fbreg && frame_is_callers && parameter->number >= 0) {
		parameter->place = PLACED_ON_STACK;
	} else if (count == 2 && first == DW_OP_addr && steps[1].atom == DW_OP_stack_value) {
		parameter->place = IS_ADDRESS;
	} else if (count == 1 || parameter->type.is_aggregate) {
		parameter->place = PLACED_BY_CONVENTION;
	}
}

static bool is_from_llvm(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	const char *producer =
		dwarf_formstring(dwarf_attr(dwarf_diecu(function, &unit, NULL, NULL), DW_AT_producer, &attribute));

	return producer && strstr(producer, "clang");
}

/*
 * A compiler that sees every caller may drop or fix parameters. gcc then gives the function a suffix, such as .isra.0.
 * LLVM does not, and passes rubbish for a parameter that is unused even where it keeps the convention.
 */
static void place(struct parameter *parameter, Dwarf_Die *entry, Dwarf_Die *function, uint64_t address, bool is_clone)
{
	bool is_llvm = is_from_llvm(function);
	bool is_free = is_clone || (is_llvm && !dwarf_number_of(function, DW_AT_external, false));
	Dwarf_Attribute attribute;

	if (!is_free && !is_llvm)
		return;
	if (is_free && dwarf_attr(entry, DW_AT_const_value, &attribute))
		place_constant(parameter, &attribute);
	else if (!dwarf_attr(entry, DW_AT_location, &attribute))
		parameter->place = PLACED_NOWHERE;
	else if (is_free)
		place_by_location(parameter, &attribute, address, !is_llvm);
}

bool signatures_find(struct signatures *signatures, uint64_t address, const char *symbol, struct signature *signature)
{
	Dwarf_Die *function = map_get_pointer(&signatures->functions, address);
	declared_list declared = { 0 };
	size_t artificial = 0;

	if (!function)
		return false;
	*signature = (struct signature){ 0 };
	signature->has_result = dwarf_types_of(&signatures->types, function, &signature->result);
	list_parameters(function, &declared);
	array_sort(&declared, compare_order);
	array_for_each(each, &declared) {
		struct parameter parameter = { 0 };

		dwarf_types_of(&signatures->types, &each->entry, &parameter.type);
		place(&parameter, &each->entry, function, address, strchr(symbol, '.'));
		array_push(&signature->parameters, parameter);
		artificial += dwarf_number_of(&each->entry, DW_AT_artificial, false) != 0;
	}
	if (text_starts_with(symbol, "_Z") && is_from_llvm(function))
		omitted_parameters_restore(signature, artificial, symbol, &signatures->entries);
	array_deinit(&declared);
	return true;
}

bool signatures_find_variable(struct signatures *signatures, const char *name, struct data_type *type)
{
	Dwarf_Die *entry = map_get_pointer(&signatures->variables, hash_string(name, 0));

	return entry && dwarf_types_of(&signatures->types, entry, type);
}

bool signatures_find_enum(struct signatures *signatures, const char *name, struct data_type *type)
{
	Dwarf_Die *entry = map_get_pointer(&signatures->enums, hash_string(name, 0));

	if (entry)
		*type = dwarf_types_describe(&signatures->types, entry);
	return entry;
}
