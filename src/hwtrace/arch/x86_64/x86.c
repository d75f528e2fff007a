#include "hwtrace/x86.h"

#include <Zydis/Zydis.h>

static enum step_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	bool is_far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return is_far ? STEP_SYSCALL : STEP_CALL;
	case ZYDIS_MNEMONIC_RET:
		return is_far ? STEP_SYSRET : STEP_RETURN;
	case ZYDIS_MNEMONIC_JMP:
		return STEP_JUMP;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return STEP_SYSCALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		return STEP_SYSRET;
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_XEND:
		return STEP_RUN;
	default:
		return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? STEP_CONDITIONAL : STEP_RUN;
	}
}

struct x86_instruction x86_decode(const uint8_t *code, size_t size, enum instruction_set set)
{
	static const struct {
		ZydisMachineMode mode;
		ZydisStackWidth width;
	} modes[] = {
		[SET_X86_16] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16 },
		[SET_X86_32] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32 },
		[SET_X86_64] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
	};
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;

	ZydisDecoderInit(&decoder, modes[set].mode, modes[set].width);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
		return (struct x86_instruction){ 0 };
	return (struct x86_instruction){ decoded.length, kind_of(&decoded), decoded.raw.imm[0].is_relative,
					 (int32_t)decoded.raw.imm[0].value.s };
}
