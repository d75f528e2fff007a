#include "crash.h"

#include "log.h"
#include "signal_action.h"
#include "trigger_signals.h"

enum {
	FAULTS = 1 << SIGSEGV | 1 << SIGBUS | 1 << SIGILL | 1 << SIGFPE | 1 << SIGABRT | 1 << SIGTRAP,
	FAULT_LIMIT = 16,
};

static struct kernel_action hidden_defaults[FAULT_LIMIT];
static bool is_covering;

static void note_crash(int signal, siginfo_t *info, void *context)
{
	struct wire_crash crash = { signal, info->si_code, (uintptr_t)info->si_addr, machine_interrupted_at(context) };

	log_note(NOTE_CRASH, 0, &crash, sizeof(crash));
	/* The signal is blocked until this handler returns, so it then kills at the instruction that it came at. */
	set_action(signal, &hidden_defaults[signal], NULL);
	SYSCALL(SYS_rt_tgsigqueueinfo, SYSCALL(SYS_getpid), SYSCALL(SYS_gettid), signal, info);
}

static bool is_fault(int signal)
{
	return signal > 0 && signal < FAULT_LIMIT && (FAULTS >> signal & 1);
}

static void cover_default(int signal)
{
	const struct kernel_action ours = { note_crash, SA_SIGINFO | SA_ONSTACK | HAS_RESTORER, machine_signal_return,
					    UINT64_MAX };
	struct kernel_action current = ours;

	if (set_action(signal, NULL, &current) == 0 && !current.handler) {
		hidden_defaults[signal] = current;
		set_action(signal, &ours, NULL);
	}
}

void crash_start(void)
{
	is_covering = true;
	for (int signal = 1; signal < FAULT_LIMIT; signal++)
		if (is_fault(signal))
			cover_default(signal);
}

void crash_stop(void)
{
	for (int signal = 1; signal < FAULT_LIMIT && is_covering; signal++)
		if (is_fault(signal))
			uncover(signal, note_crash, &hidden_defaults[signal]);
	is_covering = false;
}

int crash_sigaction(int signal, const struct sigaction *action, struct sigaction *old,
		    int (*original)(int, const struct sigaction *, struct sigaction *))
{
	int result = original(signal, action, old);

	if (!result)
		trigger_signals_after_sigaction(signal, action, old);
	if (result || !is_fault(signal))
		return result;
	if (old && old->sa_sigaction == note_crash)
		show_hidden_action(old, &hidden_defaults[signal]);
	if (action && is_covering)
		cover_default(signal);
	return 0;
}
