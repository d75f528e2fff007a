#include "freestanding.h"
#include "machine.h"

void machine_exit(void);

/* hooks.S describes these offsets to unwinders. */
void machine_write_stub(uint8_t *code, uintptr_t address)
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
}
