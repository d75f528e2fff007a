#include "symbols/eh_frame.h"

#include <dwarf.h>

#include "base/map.h"

static uint64_t read_encoded(struct cursor *in, uint8_t encoding, const struct elf_file *file)
{
	uint64_t place = cursor_offset(in), value;

	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		value = cursor_number(in, file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4);
		break;
	case DW_EH_PE_uleb128:
		value = cursor_varint(in);
		break;
	case DW_EH_PE_sleb128:
		value = (uint64_t)cursor_signed_varint(in);
		break;
	case DW_EH_PE_udata2:
		value = cursor_u16(in);
		break;
	case DW_EH_PE_sdata2:
		value = (uint64_t)(int16_t)cursor_u16(in);
		break;
	case DW_EH_PE_udata4:
		value = cursor_u32(in);
		break;
	case DW_EH_PE_sdata4:
		value = (uint64_t)(int32_t)cursor_u32(in);
		break;
	default:
		value = cursor_u64(in);
	}
	return value && (encoding & 0x70) == DW_EH_PE_pcrel ? value + place : value;
}

static bool read_family(struct cursor in, const struct elf_file *file, struct frame_family *family)
{
	uint8_t version = cursor_u8(&in);
	const char *augmentation = cursor_string(&in);

	*family = (struct frame_family){ .table_encoding = DW_EH_PE_omit, .has_augmentation = *augmentation == 'z' };
	family->code_alignment = cursor_varint(&in);
	family->data_alignment = cursor_signed_varint(&in);
	family->return_column = version == 1 ? cursor_u8(&in) : cursor_varint(&in);

	struct cursor data = cursor_slice(&in, family->has_augmentation ? cursor_varint(&in) : 0);
	for (const char *letter = augmentation; *letter; letter++) {
		if (*letter == 'R')
			family->address_encoding = cursor_u8(&data);
		else if (*letter == 'L')
			family->table_encoding = cursor_u8(&data);
		else if (*letter == 'P')
			read_encoded(&data, cursor_u8(&data), file);
		else if (*letter == 'S')
			family->is_signal_frame = true;
	}
	family->rules = cursor_slice(&in, cursor_left(&in));
	return !cursor_overran(&in) && !cursor_overran(&data) && (family->has_augmentation || !*augmentation);
}

static void read_entry(struct eh_frame *frames, struct cursor in, const struct elf_file *file, uint32_t number)
{
	const struct frame_family *family = &frames->families.items[number];
	struct frame_entry entry = { .address = read_encoded(&in, family->address_encoding, file), .family = number };

	entry.size = read_encoded(&in, family->address_encoding & 0x0f, file);

	struct cursor data = cursor_slice(&in, family->has_augmentation ? cursor_varint(&in) : 0);
	if (family->table_encoding != DW_EH_PE_omit)
		entry.exception_table = read_encoded(&data, family->table_encoding, file);
	entry.rules = in.at;
	entry.rules_size = (uint32_t)cursor_left(&in);
	if (!cursor_overran(&in) && entry.address && entry.size && entry.size <= ~entry.address)
		array_push(&frames->entries, entry);
}

static struct cursor find_section(const struct elf_file *file)
{
	GElf_Shdr header;

	if (elf_file_section(file, ".eh_frame", &header) && header.sh_type != SHT_NOBITS) {
		struct cursor in = elf_file_at(file, header.sh_addr);

		return cursor_slice(&in, header.sh_size);
	}

	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct cursor in = segment ? elf_file_at(file, segment->p_vaddr) : cursor_over(NULL, 0);
	const uint8_t *start = cursor_bytes(&in, 4);
	return start ? elf_file_at(file, read_encoded(&in, start[1], file)) : in;
}

static int compare_entries(const void *left, const void *right)
{
	return COMPARE(((const struct frame_entry *)left)->address, ((const struct frame_entry *)right)->address);
}

void eh_frame_init(struct eh_frame *frames, const struct elf_file *file)
{
	struct cursor in = find_section(file);
	struct map family_at = { 0 };

	*frames = (struct eh_frame){ 0 };
	for (;;) {
		uint64_t start = cursor_offset(&in);
		struct cursor record = cursor_slice(&in, cursor_u32(&in));
		uint64_t place = cursor_offset(&record), back = cursor_u32(&record);
		struct frame_family family;

		if (cursor_overran(&record))
			break;
		if (!back && read_family(record, file, &family)) {
			array_push(&frames->families, family);
			map_put(&family_at, start, frames->families.count);
		} else if (back && map_get(&family_at, place - back)) {
			read_entry(frames, record, file, (uint32_t)map_get(&family_at, place - back) - 1);
		}
	}
	map_deinit(&family_at);
	array_sort(&frames->entries, compare_entries);
}

void eh_frame_deinit(struct eh_frame *frames)
{
	array_deinit(&frames->families);
	array_deinit(&frames->entries);
}

const struct frame_entry *eh_frame_find(const struct eh_frame *frames, uint64_t address)
{
	size_t rank = array_rank_by(&frames->entries, address, address);
	const struct frame_entry *entry = rank ? &frames->entries.items[rank - 1] : NULL;

	return entry && address - entry->address < entry->size ? entry : NULL;
}

void frame_entry_visit_landing_pads(const struct frame_entry *entry, const struct elf_file *file,
				    void (*visit)(void *context, uint64_t address), void *context)
{
	if (!entry->exception_table)
		return;

	struct cursor in = elf_file_at(file, entry->exception_table);
	uint8_t encoding = cursor_u8(&in);
	uint64_t base = encoding == DW_EH_PE_omit ? entry->address : read_encoded(&in, encoding, file);

	if (cursor_u8(&in) != DW_EH_PE_omit)
		cursor_varint(&in); /* to the table of types */
	encoding = cursor_u8(&in);
	for (struct cursor sites = cursor_slice(&in, cursor_varint(&in)); cursor_left(&sites);) {
		read_encoded(&sites, encoding, file); /* start */
		read_encoded(&sites, encoding, file); /* length */
		uint64_t pad = read_encoded(&sites, encoding, file);
		cursor_varint(&sites); /* action */
		if (pad)
			visit(context, base + pad);
	}
}

static int64_t factored(struct frame_walk *walk)
{
	return (int64_t)((uint64_t)cursor_signed_varint(&walk->rules) * (uint64_t)walk->family->data_alignment);
}

/* Steps over a rule for a saved register. False if it is none that DWARF defines. */
static bool skip_register_rule(struct cursor *in, uint8_t operation)
{
	switch (operation) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save:
		return true;
	case DW_CFA_restore_extended:
	case DW_CFA_same_value:
	case DW_CFA_GNU_args_size:
		cursor_varint(in);
		return true;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_register:
		cursor_varint(in);
		cursor_varint(in);
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		cursor_varint(in);
		cursor_bytes(in, cursor_varint(in));
		return true;
	default:
		return false;
	}
}

/* Returns how many units of code the instruction advances by. */
static uint64_t execute(struct frame_walk *walk)
{
	struct cursor *in = &walk->rules;
	struct frame_rule *rule = &walk->rule;
	uint8_t operation = cursor_u8(in);

	switch (operation & 0xc0 ?: operation) {
	case DW_CFA_advance_loc:
		return operation & 0x3f;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return cursor_number(in, 1U << (operation - DW_CFA_advance_loc1));
	case DW_CFA_offset:
		cursor_varint(in);
		break;
	case DW_CFA_restore:
		break;
	case DW_CFA_undefined:
		rule->has_no_caller |= cursor_varint(in) == walk->family->return_column;
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		rule->base = (uint16_t)cursor_varint(in);
		rule->offset = operation == DW_CFA_def_cfa ? (int64_t)cursor_varint(in) : factored(walk);
		break;
	case DW_CFA_def_cfa_register:
		rule->base = (uint16_t)cursor_varint(in);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		rule->offset = operation == DW_CFA_def_cfa_offset ? (int64_t)cursor_varint(in) : factored(walk);
		break;
	case DW_CFA_def_cfa_expression:
		cursor_bytes(in, cursor_varint(in));
		rule->base = FRAME_BASE_UNKNOWN;
		break;
	case DW_CFA_remember_state:
		walk->remembered[walk->remembered_count++ % FRAME_STATES] = *rule;
		break;
	case DW_CFA_restore_state:
		*rule = walk->remembered[--walk->remembered_count % FRAME_STATES];
		break;
	default:
		if (!skip_register_rule(in, operation)) {
			cursor_bytes(in, cursor_left(in));
			rule->base = FRAME_BASE_UNKNOWN;
		}
	}
	return 0;
}

void frame_walk_init(struct frame_walk *walk, const struct eh_frame *frames, const struct frame_entry *entry)
{
	const struct frame_family *family = &frames->families.items[entry->family];

	*walk = (struct frame_walk){ .family = family, .rules = family->rules, .rule.base = FRAME_BASE_UNKNOWN };
	frame_walk_to(walk, UINT64_MAX);
	walk->rules = cursor_over(entry->rules, entry->rules_size);
	walk->rules.swapped = family->rules.swapped;
	walk->next_change = entry->address;
}

const struct frame_rule *frame_walk_to(struct frame_walk *walk, uint64_t address)
{
	while (walk->next_change <= address && cursor_left(&walk->rules))
		walk->next_change += execute(walk) * walk->family->code_alignment;
	return &walk->rule;
}
