#include "symbols/frame_walk.h"

#include <dwarf.h>

enum { OPERAND_BITS = 0x3f };

static void give_up(struct frame_walk *walk)
{
	cursor_bytes(&walk->rules, cursor_left(&walk->rules));
	walk->rule = (struct frame_rule){ .base = FRAME_BASE_UNKNOWN };
}

static int64_t factored(const struct frame_walk *walk, uint64_t number)
{
	return (int64_t)(number * (uint64_t)walk->family->data_alignment);
}

static int64_t read_unsigned_offset(struct frame_walk *walk)
{
	return factored(walk, cursor_varint(&walk->rules));
}

static int64_t read_signed_offset(struct frame_walk *walk)
{
	return factored(walk, (uint64_t)cursor_signed_varint(&walk->rules));
}

static void save(struct frame_walk *walk, uint64_t number, enum saved_kind kind, int64_t operand)
{
	if (number == walk->family->return_column)
		walk->rule.has_no_caller = false;
	if (operand != (int32_t)operand)
		give_up(walk);
	else if (walk->saved && number < REGISTER_LIMIT)
		walk->saved->now[number] = (struct saved_register){ NULL, (int32_t)operand, (uint8_t)number, kind };
}

/* One that is cut short or too long counts as empty, and so fails when it is evaluated. */
static uint16_t read_expression(struct cursor *in, const uint8_t **expression)
{
	uint64_t size = cursor_varint(in);

	*expression = cursor_bytes(in, size);
	return *expression && size <= UINT16_MAX ? (uint16_t)size : 0;
}

static void save_by_expression(struct frame_walk *walk, uint64_t number, enum saved_kind kind)
{
	const uint8_t *expression;

	save(walk, number, kind, read_expression(&walk->rules, &expression));
	if (walk->saved && number < REGISTER_LIMIT)
		walk->saved->now[number].expression = expression;
}

static void restore(struct frame_walk *walk, uint64_t number)
{
	save(walk, number, SAVED_NOWHERE, 0);
	if (walk->saved && number < REGISTER_LIMIT)
		walk->saved->now[number] = walk->saved->initial[number];
}

/* The instructions whose first operand is the register that they are about. */
static void execute_for_register(struct frame_walk *walk, uint8_t operation, uint64_t number)
{
	switch (operation) {
	case DW_CFA_restore_extended:
		restore(walk, number);
		break;
	case DW_CFA_same_value:
	case DW_CFA_undefined:
		save(walk, number, SAVED_NOWHERE, 0);
		walk->rule.has_no_caller |= operation == DW_CFA_undefined && number == walk->family->return_column;
		break;
	case DW_CFA_offset_extended:
		save(walk, number, SAVED_AT_OFFSET, read_unsigned_offset(walk));
		break;
	case DW_CFA_offset_extended_sf:
		save(walk, number, SAVED_AT_OFFSET, read_signed_offset(walk));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		save(walk, number, SAVED_AT_OFFSET, factored(walk, -cursor_varint(&walk->rules)));
		break;
	case DW_CFA_val_offset:
		save(walk, number, SAVED_AS_OFFSET, read_unsigned_offset(walk));
		break;
	case DW_CFA_val_offset_sf:
		save(walk, number, SAVED_AS_OFFSET, read_signed_offset(walk));
		break;
	case DW_CFA_register:
		save(walk, number, SAVED_IN_REGISTER, (int64_t)cursor_varint(&walk->rules));
		break;
	case DW_CFA_expression:
		save_by_expression(walk, number, SAVED_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		save_by_expression(walk, number, SAVED_AS_EXPRESSION);
		break;
	default:
		give_up(walk);
	}
}

/* The oldest state makes room, since hand-written rules may remember more often than they restore. */
static void remember_state(struct frame_walk *walk)
{
	unsigned slot = walk->next_slot++ % FRAME_STATES;

	walk->remembered_count += walk->remembered_count < FRAME_STATES;
	walk->remembered[slot] = walk->rule;
	if (walk->saved)
		memcpy(walk->saved->remembered[slot], walk->saved->now, sizeof(walk->saved->now));
}

static void restore_state(struct frame_walk *walk)
{
	if (!walk->remembered_count) {
		give_up(walk);
		return;
	}

	unsigned slot = --walk->next_slot % FRAME_STATES;
	walk->remembered_count--;
	walk->rule = walk->remembered[slot];
	if (walk->saved)
		memcpy(walk->saved->now, walk->saved->remembered[slot], sizeof(walk->saved->now));
}

static void read_base(struct frame_walk *walk)
{
	uint64_t number = cursor_varint(&walk->rules);

	walk->rule.base = number < FRAME_BASE_UNKNOWN ? (uint16_t)number : FRAME_BASE_UNKNOWN;
	walk->rule.expression = NULL;
}

/* Returns how many units of code the instruction advances by. */
static uint64_t execute(struct frame_walk *walk)
{
	struct cursor *in = &walk->rules;
	struct frame_rule *rule = &walk->rule;
	uint8_t operation = cursor_u8(in);

	switch (operation & ~OPERAND_BITS ?: operation) {
	case DW_CFA_advance_loc:
		return operation & OPERAND_BITS;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return cursor_number(in, 1U << (operation - DW_CFA_advance_loc1));
	case DW_CFA_offset:
		save(walk, operation & OPERAND_BITS, SAVED_AT_OFFSET, read_unsigned_offset(walk));
		break;
	case DW_CFA_restore:
		restore(walk, operation & OPERAND_BITS);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		read_base(walk);
		rule->offset = operation == DW_CFA_def_cfa ? (int64_t)cursor_varint(in) : read_signed_offset(walk);
		break;
	case DW_CFA_def_cfa_register:
		read_base(walk);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		rule->offset = operation == DW_CFA_def_cfa_offset ? (int64_t)cursor_varint(in) :
								    read_signed_offset(walk);
		break;
	case DW_CFA_def_cfa_expression:
		rule->expression_size = read_expression(in, &rule->expression);
		rule->base = FRAME_BASE_UNKNOWN;
		break;
	case DW_CFA_remember_state:
		remember_state(walk);
		break;
	case DW_CFA_restore_state:
		restore_state(walk);
		break;
	case DW_CFA_GNU_args_size:
		cursor_varint(in);
		break;
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save:
		break;
	default:
		execute_for_register(walk, operation, cursor_varint(in));
	}
	return 0;
}

void frame_walk_init(struct frame_walk *walk, const struct eh_frame *frames, const struct frame_entry *entry,
		     struct saved_registers *saved)
{
	const struct frame_family *family = &frames->families.items[entry->family];

	*walk = (struct frame_walk){
		.family = family, .rules = family->rules, .rule.base = FRAME_BASE_UNKNOWN, .saved = saved
	};
	frame_walk_to(walk, UINT64_MAX);
	if (saved)
		memcpy(saved->initial, saved->now, sizeof(saved->now));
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
