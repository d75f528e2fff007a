#include "freestanding.h"
#include "machine.h"

void machine_exit(void);
void machine_capture_exit(void);

enum { RETURNED = 9 }; /* where the function returns to */

/* The routine is called, so that it can tell the stub, and so find its record. */
static void end_with_capture(uint8_t *code, uintptr_t address)
{
	enum { CALL_END = RETURNED + 5, PUSH_END = CALL_END + 6 };
	static const uint8_t pattern[] = {
		0xe8, 0,    0, 0, 0, /* call machine_capture_exit */
		0xff, 0x35, 0, 0, 0, 0, /* push return_address(%rip) */
		0xc3, /* ret */
	};
	uint32_t to_routine = (uint32_t)((uintptr_t)machine_capture_exit - (address + CALL_END));
	uint32_t to_record = STUB_DISTANCE - PUSH_END;

	memcpy(code + RETURNED, pattern, sizeof(pattern));
	memcpy(code + CALL_END - sizeof(to_routine), &to_routine, sizeof(to_routine));
	memcpy(code + PUSH_END - sizeof(to_record), &to_record, sizeof(to_record));
}

/* hooks.S describes these offsets to unwinders. */
void machine_write_stub(uint8_t *code, uintptr_t address, bool captures)
{
	enum { PUSH_END = 15, JUMP_END = 20 };
	static const uint8_t pattern[STUB_SIZE] = {
		0x48, 0x8d, 0x64, 0x24, 0x08, /* lea 8(%rsp), %rsp */
		0xff, 0x54, 0x24, 0xe0, /* call *-32(%rsp), where machine_enter() left the function's code */
		0xff, 0x35, 0,	  0,	0,    0, /* push return_address(%rip) */
		0xe9, 0,    0,	  0,	0, /* jmp machine_exit */
	};
	uint32_t to_record = STUB_DISTANCE - PUSH_END;
	uint32_t to_exit = (uint32_t)((uintptr_t)machine_exit - (address + JUMP_END));

	memcpy(code, pattern, STUB_SIZE);
	memcpy(code + PUSH_END - sizeof(to_record), &to_record, sizeof(to_record));
	memcpy(code + JUMP_END - sizeof(to_exit), &to_exit, sizeof(to_exit));
	if (captures)
		end_with_capture(code, address);
}
