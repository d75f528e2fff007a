#include "sandbox.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "crash.h"
#include "freestanding.h"
#include "log.h"
#include "readable.h"
#include "session.h"

/* A system call, with the arguments that filters commonly look at. */
struct trial {
	int number;
	uint32_t arguments[4];
};

static const struct trial to_log[] = {
	{ SYS_rt_sigprocmask, { SIG_SETMASK } },
	{ SYS_futex, { 1, FUTEX_WAIT } },
	{ SYS_futex, { 1, FUTEX_WAKE } },
	{ SYS_mmap, { 0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } },
	{ SYS_mprotect, { 1, 1, PROT_READ | PROT_EXEC } },
	{ SYS_mremap, { 1, 1, 1, MREMAP_MAYMOVE | MREMAP_FIXED } },
	{ SYS_munmap, { 1 } },
	{ SYS_prctl, { PR_GET_NAME } },
	{ SYS_getrlimit, { RLIMIT_STACK } },
	{ SYS_getpid, { 0 } },
	{ SYS_gettid, { 0 } },
	{ SYS_getppid, { 0 } },
	{ SYS_tkill, { 1 } },
	{ SYS_rseq, { 1 } },
	{ SYS_process_vm_readv, { 1 } },
	{ SYS_rt_sigaction, { SIGSEGV } },
	{ SYS_rt_tgsigqueueinfo, { 1 } },
};

static const struct trial to_take_readings[] = {
	{ SYS_openat, { AT_FDCWD } },	      { SYS_read, { 3 } },   { SYS_close, { 3 } },
	{ SYS_getrusage, { RUSAGE_THREAD } }, { SYS_getcpu, { 1 } },
};

static const struct trial to_read_directly[] = {
	{ SYS_membarrier, { MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ } },
	{ SYS_membarrier, { MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ } },
};

static const struct trial to_follow_exec[] = {
	{ SYS_openat, { AT_FDCWD } }, { SYS_pread64, { 1 } },
	{ SYS_fstat, { 1 } },	      { SYS_close, { 1 } },
	{ SYS_access, { 1 } },	      { SYS_getuid, { 0 } },
	{ SYS_getgid, { 0 } },	      { SYS_shmctl, { 1 } },
	{ SYS_shmat, { 1 } },	      { SYS_madvise, { 1, 1, MADV_WIPEONFORK } },
};

/* Word `offset` of the struct seccomp_data. */
static uint32_t load(const struct trial *trial, uint32_t offset)
{
	uint32_t argument = (offset - (uint32_t)offsetof(struct seccomp_data, args)) / sizeof(uint64_t);

	if (offset == offsetof(struct seccomp_data, nr))
		return (uint32_t)trial->number;
	if (offset == offsetof(struct seccomp_data, arch))
		return MACHINE_AUDIT_ARCH;
	return argument < COUNT_OF(trial->arguments) && offset % sizeof(uint64_t) == 0 ? trial->arguments[argument] : 0;
}

static bool jumps(const struct sock_filter *step, uint32_t value)
{
	switch (BPF_OP(step->code)) {
	case BPF_JEQ:
		return value == step->k;
	case BPF_JGT:
		return value > step->k;
	case BPF_JGE:
		return value >= step->k;
	default:
		return value & step->k;
	}
}

/* Knows the instructions that filter compilers emit. Any other counts as a refusal. */
static bool allows(const struct sock_fprog *filter, const struct trial *trial)
{
	uint32_t value = 0;

	for (size_t at = 0; at < filter->len; at++) {
		const struct sock_filter *step = &filter->filter[at];

		if (step->code == (BPF_LD | BPF_W | BPF_ABS))
			value = load(trial, step->k);
		else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
			value &= step->k;
		else if (step->code == (BPF_JMP | BPF_JA))
			at += step->k;
		else if (BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K)
			at += jumps(step, value) ? step->jt : step->jf;
		else
			return step->code == (BPF_RET | BPF_K) &&
			       (step->k == SECCOMP_RET_ALLOW || step->k == SECCOMP_RET_LOG);
	}
	return false;
}

static bool allows_all(const struct sock_fprog *filter, const struct trial *trials, size_t count)
{
	while (count && allows(filter, &trials[count - 1]))
		count--;
	return !count;
}

static void withdraw(void)
{
	log_note(NOTE_SANDBOXED, 0, NULL, 0);
	crash_stop();
	readable_stop();
	log_stop();
}

/* Libraries ask whether the kernel has filters by passing none. */
static void before_filter(const struct sock_fprog *filter)
{
	if (filter && !allows_all(filter, to_read_directly, COUNT_OF(to_read_directly)))
		connection.ends_at_exec |= readable_stop();
	if (!filter || !session_is_open())
		return;
	connection.forgoes_readings |= !allows_all(filter, to_take_readings, COUNT_OF(to_take_readings));
	if (!allows_all(filter, to_log, COUNT_OF(to_log)))
		withdraw();
	else if (!allows_all(filter, to_follow_exec, COUNT_OF(to_follow_exec)))
		connection.ends_at_exec = true;
}

void sandbox_before_prctl(const uintptr_t *arguments)
{
	int option = (int)arguments[0];

	if (option == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_FILTER)
		before_filter((const struct sock_fprog *)arguments[2]);
	else if ((option == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_STRICT) ||
		 (option == PR_SET_TSC && (int)arguments[1] == PR_TSC_SIGSEGV))
		withdraw();
}

void sandbox_before_seccomp(const uintptr_t *arguments)
{
	if ((unsigned)arguments[0] == SECCOMP_SET_MODE_FILTER)
		before_filter((const struct sock_fprog *)arguments[2]);
	else if ((unsigned)arguments[0] == SECCOMP_SET_MODE_STRICT && !(unsigned)arguments[1])
		withdraw();
}
