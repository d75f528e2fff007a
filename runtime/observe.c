#include "observe.h"

#include <sched.h>

#include "log.h"
#include "modules.h"

static void before_clone(uintptr_t flags)
{
	if ((flags & CLONE_VM) && !(flags & CLONE_SETTLS))
		log_before_sharing(flags & CLONE_VFORK);
}

static void before_makecontext(const ucontext_t *context)
{
	log_pair(NOTE_COROUTINE_STACK, (uintptr_t)context->uc_stack.ss_sp, context->uc_stack.ss_size);
}

static void log_instrumented(enum wire_note note, const uintptr_t *slot, const struct machine_arguments *arguments)
{
	struct wire_instrumented call = { arguments->at[0], (uint32_t)arguments->at[1], (uint32_t)*slot };

	log_note(note, (uintptr_t)slot, &call, sizeof(call));
}

void observe(enum wire_observation what, const uintptr_t *slot, const struct machine_arguments *arguments)
{
	switch (what) {
	case OBSERVE_LOADER:
		modules_update();
		break;
	case OBSERVE_FORK:
		log_before_fork();
		break;
	case OBSERVE_VFORK:
		log_before_sharing(true);
		break;
	case OBSERVE_CLONE:
		before_clone(arguments->at[2]);
		break;
	case OBSERVE_MAKECONTEXT:
		before_makecontext((const ucontext_t *)arguments->at[0]);
		break;
	case OBSERVE_THREAD_END:
		/* Closes the calls that pthread_exit() or a cancellation left, at the time when it did. */
		if (log_is_begun())
			log_event(wire_tag(WIRE_LANDING, 0), (uintptr_t)(slot + 2));
		break;
	case OBSERVE_INSTRUMENTED_ENTER:
		log_instrumented(NOTE_INSTRUMENTED_ENTER, slot, arguments);
		break;
	case OBSERVE_INSTRUMENTED_EXIT:
		log_instrumented(NOTE_INSTRUMENTED_EXIT, slot, arguments);
		break;
	}
}

int observe_sigaltstack(const stack_t *stack, stack_t *old, int (*original)(const stack_t *, stack_t *))
{
	stack_t now;
	int result = original(stack, old);

	if (result == 0 && stack && original(NULL, &now) == 0)
		log_pair(NOTE_SIGNAL_STACK, (uintptr_t)now.ss_sp, now.ss_flags & SS_DISABLE ? 0 : now.ss_size);
	return result;
}
