#include "freestanding.h"
#include "machine.h"

enum {
	RSP = 7,
	RIP = 16,
	CFA_DEF_CFA = 0x0c,
	CFA_VAL_EXPRESSION = 0x16,
	OP_DEREF = 0x06,
	OP_CONST8U = 0x0e,
	OP_MINUS = 0x1c,
	OP_LIT1 = 0x31,
	OP_RSP = 0x77,
	POINTER_ABSOLUTE = 0x00,
	POINTER_RELATIVE = 0x1b,
	POINTER_OMITTED = 0xff,
};

struct __attribute__((packed)) layout {
	uint8_t header[4];
	int32_t to_frames;
	struct __attribute__((packed)) {
		uint32_t length, id;
		uint8_t fields[16];
	} common;
	struct __attribute__((packed)) {
		uint32_t length, to_common;
		uint64_t address, size;
		uint8_t rules[24];
	} frame;
	uint32_t end;
};

_Static_assert(sizeof(struct layout) <= sizeof(struct machine_unwind_table), "the table fits");

void machine_write_unwind_table(struct machine_unwind_table *table, uintptr_t address, uintptr_t original,
				unsigned pushed)
{
	enum { STACK_OFFSET = 5 };
	/* After the size of the augmentation data, which is 0. */
	static const uint8_t same_frame[] = { 0, CFA_VAL_EXPRESSION, RSP, 2, OP_RSP,
					      0, CFA_VAL_EXPRESSION, RIP, 9, OP_CONST8U };
	static const uint8_t to_caller[] = { 0, CFA_VAL_EXPRESSION, RSP,     2,	      OP_RSP,
					     8, CFA_VAL_EXPRESSION, RIP,     5,	      OP_RSP,
					     0, OP_DEREF,	    OP_LIT1, OP_MINUS };
	/* "S" makes the next frame's address exact, as after a signal. The frame address only has to be unique. */
	static const struct layout pattern = {
		.header = { 1, POINTER_RELATIVE, POINTER_OMITTED, POINTER_OMITTED },
		.to_frames = sizeof(pattern.to_frames),
		.common = { sizeof(pattern.common) - 4,
			    0,
			    { 1, 'z', 'R', 'S', 0, 1, 0x78, RIP, 1, POINTER_ABSOLUTE, CFA_DEF_CFA, RSP, 2 } },
		.frame = { .length = sizeof(pattern.frame) - 4, .to_common = sizeof(pattern.common) + 4, .size = 1 },
	};
	struct layout *layout = memcpy(table, &pattern, sizeof(pattern));

	layout->frame.address = address;
	if (original) {
		memcpy(layout->frame.rules, same_frame, sizeof(same_frame));
		layout->frame.rules[STACK_OFFSET] = (uint8_t)(pushed * sizeof(uint64_t));
		memcpy(layout->frame.rules + sizeof(same_frame), &original, sizeof(original));
	} else {
		memcpy(layout->frame.rules, to_caller, sizeof(to_caller));
	}
}
