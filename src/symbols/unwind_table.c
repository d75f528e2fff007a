#include "symbols/unwind_table.h"

#include <dwarf.h>
#include <pthread.h>

#include "symbols/registers.h"

/* The start-up code of the loader has no rules, and is no longer than this. */
enum { ENTRY_CODE_SIZE = 64 };

struct unwind_table {
	const struct elf_file *file;
	pthread_mutex_t asking; /* libdw caches as it goes */
	Dwarf_CFI *eh_frame, *debug_frame;
	Dwarf *dwarf; /* owns `debug_frame` */
	bool has_sought_debug_frame;
};

struct unwind_table *unwind_table_create(const struct elf_file *file)
{
	if (file->header.e_machine != register_roles.elf_machine)
		return NULL;

	struct unwind_table *table = NEW(struct unwind_table);
	table->file = file;
	table->eh_frame = dwarf_getcfi_elf(file->elf);
	pthread_mutex_init(&table->asking, NULL);
	return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	if (table->eh_frame)
		dwarf_cfi_end(table->eh_frame);
	dwarf_end(table->dwarf);
	pthread_mutex_destroy(&table->asking);
	free(table);
}

/* Opening DWARF decompresses all of it, so that waits until .eh_frame has failed. */
static Dwarf_CFI *debug_frame_of(struct unwind_table *table)
{
	GElf_Shdr header;

	if (!table->has_sought_debug_frame && elf_file_section(table->file, ".debug_frame", &header)) {
		table->dwarf = dwarf_begin_elf(table->file->elf, DWARF_C_READ, NULL);
		table->debug_frame = dwarf_getcfi(table->dwarf);
	}
	table->has_sought_debug_frame = true;
	return table->debug_frame;
}

static bool fits_offset(Dwarf_Word number)
{
	return (int64_t)number == (int32_t)number;
}

static struct unwind_location keep_expression(const Dwarf_Op *operations, size_t count, struct arena *memory)
{
	/* One that is too long is kept empty, and so fails when it is evaluated. */
	uint8_t size = count <= UINT8_MAX ? (uint8_t)count : 0;

	return (struct unwind_location){ .expression = arena_copy(memory, operations, size * sizeof(*operations)),
					 .expression_size = size };
}

static bool read_frame_address(Dwarf_Frame *frame, struct unwind_location *location, struct arena *memory)
{
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_frame_cfa(frame, &steps, &count) || !count)
		return false;
	if (count == 1 && steps->atom == DW_OP_bregx && steps->number < REGISTER_LIMIT && fits_offset(steps->number2))
		*location = (struct unwind_location){ .number = steps->number, .offset = (int32_t)steps->number2 };
	else
		*location = keep_expression(steps, count, memory);
	return true;
}

/* A register that is called undefined is left as it is: libdw says so of some that callees preserve. */
static void read_register(Dwarf_Frame *frame, int number, struct unwind_rule *rule, struct arena *memory)
{
	Dwarf_Op room[3], *steps;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &steps, &count))
		return;
	if (!count) {
		rule->has_no_caller |= steps && number == rule->return_column;
		return;
	}

	bool is_from_frame = count == 2 && steps[0].atom == DW_OP_call_frame_cfa;
	if (is_from_frame && steps[1].atom == DW_OP_stack_value && number == register_roles.stack_pointer)
		return;

	struct unwind_location *location = &rule->saved[rule->saved_count++];
	if (is_from_frame && steps[1].atom == DW_OP_plus_uconst && fits_offset(steps[1].number))
		*location = (struct unwind_location){ .offset = (int32_t)steps[1].number };
	else
		*location = keep_expression(steps, count, memory);
	location->number = (uint8_t)number;
}

static const struct unwind_rule *read_rule(Dwarf_CFI *rules, uint64_t address, struct arena *memory)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;

	if (!rules || dwarf_cfi_addrframe(rules, address, &frame))
		return NULL;

	AUTO_FREE struct unwind_rule *rule = memory_allocate(1, sizeof(*rule) + REGISTER_LIMIT * sizeof(*rule->saved));
	int return_column = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);

	if (return_column < 0 || return_column >= register_roles.count ||
	    !read_frame_address(frame, &rule->frame_address, memory))
		return NULL;
	rule->return_column = (uint8_t)return_column;
	for (int number = 0; number < register_roles.count; number++)
		read_register(frame, number, rule, memory);
	return arena_copy(memory, rule, sizeof(*rule) + rule->saved_count * sizeof(*rule->saved));
}

const struct unwind_rule *unwind_table_find(struct unwind_table *table, uint64_t file_offset, struct arena *memory)
{
	static const struct unwind_rule outermost = { .has_no_caller = true };
	uint64_t entry = table->file->header.e_entry;

	array_for_each(segment, &table->file->segments) {
		if (segment->p_type != PT_LOAD || file_offset - segment->p_offset >= segment->p_filesz)
			continue;

		uint64_t address = file_offset - segment->p_offset + segment->p_vaddr;
		pthread_mutex_lock(&table->asking);
		const struct unwind_rule *rule = read_rule(table->eh_frame, address, memory);
		if (!rule)
			rule = read_rule(debug_frame_of(table), address, memory);
		pthread_mutex_unlock(&table->asking);
		return !rule && entry && address - entry < ENTRY_CODE_SIZE ? &outermost : rule;
	}
	return NULL;
}
