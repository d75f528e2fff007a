#include "hook/known.h"

#include <sys/syscall.h>

#include "base/text.h"

#define OBSERVE(what)                          \
	{                                      \
		SERVICE_OBSERVE, what, 0, NULL \
	}
#define WRAPPER(call) OBSERVE(OBSERVE_WRAPPER + SYS_##call)
#define STAND_IN(routine, arguments)                       \
	{                                                  \
		SERVICE_STAND_IN, routine, arguments, NULL \
	}

const struct known_function known_annotation = { "tracelace_send_", KNOWN_PLUMBING, OBSERVE(OBSERVE_ANNOTATION), true };

/* Sorted as strcmp() sorts. */
static const struct known_function functions[] = {
	{ "_Fork", .service = OBSERVE(OBSERVE_FORK) },
	{ "_Unwind_Backtrace", .service = { SERVICE_STAND_IN, ROUTINE_BACKTRACE, 2, "_Unwind_GetIP" },
	  .anywhere = true },
	{ "_Unwind_ForcedUnwind", .traits = KNOWN_KEEPS_STACK },
	{ "_Unwind_RaiseException", .traits = KNOWN_KEEPS_STACK },
	{ "_Unwind_Resume", .traits = KNOWN_KEEPS_STACK },
	{ "_Unwind_Resume_or_Rethrow", .traits = KNOWN_KEEPS_STACK },
	{ "__asan_init", .traits = KNOWN_PLUMBING | KNOWN_SANITIZER },
	{ "__call_tls_dtors", .service = OBSERVE(OBSERVE_THREAD_END) },
	{ "__cxa_finalize", .traits = KNOWN_PLUMBING },
	{ "__cyg_profile_func_enter", KNOWN_PLUMBING | KNOWN_INSTRUMENT_HOOK, OBSERVE(OBSERVE_INSTRUMENTED_ENTER),
	  true },
	{ "__cyg_profile_func_exit", KNOWN_PLUMBING | KNOWN_INSTRUMENT_HOOK, OBSERVE(OBSERVE_INSTRUMENTED_EXIT), true },
	{ "__do_global_dtors_aux", .traits = KNOWN_PLUMBING },
	{ "__fentry__", .traits = KNOWN_PLUMBING | KNOWN_PROFILING_HOOK },
	{ "__gmon_start__", .traits = KNOWN_PLUMBING },
	{ "__libc_csu_fini", .traits = KNOWN_PLUMBING },
	{ "__libc_csu_init", .traits = KNOWN_PLUMBING },
	{ "__libc_start_call_main", .traits = KNOWN_PLUMBING },
	{ "__libc_start_main", .traits = KNOWN_PLUMBING },
	{ "__longjmp_chk", .traits = KNOWN_JUMPS },
	{ "__lsan_init", .traits = KNOWN_PLUMBING | KNOWN_SANITIZER },
	{ "__morestack", .traits = KNOWN_PLUMBING },
	{ "__msan_init", .traits = KNOWN_PLUMBING | KNOWN_SANITIZER },
	{ "__restore_rt", .traits = KNOWN_PLUMBING },
	{ "__sigsetjmp", .traits = KNOWN_RETURNS_TWICE },
	{ "__start_context", .traits = KNOWN_PLUMBING },
	{ "__tls_get_addr", .traits = KNOWN_PLUMBING },
	{ "__tsan_init", .traits = KNOWN_PLUMBING | KNOWN_SANITIZER },
	{ "_dl_audit_preinit", .traits = KNOWN_PLUMBING },
	{ "_dl_debug_state", .service = OBSERVE(OBSERVE_LOADER) },
	{ "_dl_find_object", .service = STAND_IN(ROUTINE_FIND_OBJECT, 2) },
	{ "_dl_relocate_static_pie", .traits = KNOWN_PLUMBING },
	{ "_fini", .traits = KNOWN_PLUMBING },
	{ "_init", .traits = KNOWN_PLUMBING },
	{ "_longjmp", .traits = KNOWN_JUMPS },
	{ "_mcount", .traits = KNOWN_PLUMBING | KNOWN_PROFILING_HOOK },
	{ "_setjmp", .traits = KNOWN_RETURNS_TWICE },
	{ "_start", .traits = KNOWN_PLUMBING },
	{ "brk", KNOWN_UNMAPS, .service = STAND_IN(ROUTINE_BRK, 1) },
	{ "clone", .service = OBSERVE(OBSERVE_CLONE) },
	{ "deregister_tm_clones", .traits = KNOWN_PLUMBING },
	{ "dl_iterate_phdr", .traits = KNOWN_READS_RETURN },
	{ "dlmopen", .traits = KNOWN_READS_RETURN },
	{ "dlopen", .traits = KNOWN_READS_RETURN },
	{ "dlsym", .traits = KNOWN_READS_RETURN },
	{ "dlvsym", .traits = KNOWN_READS_RETURN },
	{ "execve", .service = STAND_IN(ROUTINE_EXECVE, 3) },
	{ "execveat", .service = STAND_IN(ROUTINE_EXECVEAT, 5) },
	{ "fexecve", .service = STAND_IN(ROUTINE_FEXECVE, 3) },
	{ "fork", .service = OBSERVE(OBSERVE_FORK) },
	{ "frame_dummy", .traits = KNOWN_PLUMBING },
	{ "getcontext", .traits = KNOWN_READS_RETURN },
	{ "jump_fcontext", .traits = KNOWN_SWITCHES_STACKS },
	{ "longjmp", .traits = KNOWN_JUMPS },
	{ "madvise", KNOWN_UNMAPS, .service = WRAPPER(madvise) },
	{ "makecontext", .service = OBSERVE(OBSERVE_MAKECONTEXT) },
	{ "mcount", .traits = KNOWN_PLUMBING | KNOWN_PROFILING_HOOK },
	{ "mmap", KNOWN_UNMAPS, .service = WRAPPER(mmap) },
	{ "mprotect", KNOWN_UNMAPS, .service = STAND_IN(ROUTINE_MPROTECT, 3) },
	{ "mremap", KNOWN_UNMAPS, .service = WRAPPER(mremap) },
	{ "munmap", KNOWN_UNMAPS, .service = WRAPPER(munmap) },
	{ "ontop_fcontext", .traits = KNOWN_SWITCHES_STACKS },
	{ "pkey_mprotect", KNOWN_UNMAPS, .service = WRAPPER(pkey_mprotect) },
	{ "prctl", .service = WRAPPER(prctl) },
	{ "register_tm_clones", .traits = KNOWN_PLUMBING },
	{ "setcontext", .traits = KNOWN_SWITCHES_STACKS },
	{ "setjmp", .traits = KNOWN_RETURNS_TWICE },
	{ "shmat", KNOWN_UNMAPS, .service = WRAPPER(shmat) },
	{ "sigaction", .service = STAND_IN(ROUTINE_SIGACTION, 3) },
	{ "sigaltstack", .service = STAND_IN(ROUTINE_SIGALTSTACK, 2) },
	{ "siglongjmp", .traits = KNOWN_JUMPS },
	{ "swapcontext", .traits = KNOWN_SWITCHES_STACKS },
	{ "syscall", .service = OBSERVE(OBSERVE_SYSCALL) },
	{ "unw_backtrace", .traits = KNOWN_READS_RETURN },
	{ "vfork", .service = OBSERVE(OBSERVE_VFORK) },
};

static int compare_with_name(const void *name, const void *function)
{
	return strcmp(name, ((const struct known_function *)function)->name);
}

static bool belongs_to_sanitizer(const char *name)
{
	static const char *const prefixes[] = { "__sanitizer", "__asan",  "__lsan",	   "__msan",
						"__tsan",      "__ubsan", "__interception" };

	if (text_starts_with(name, "_Z"))
		name += 2 + strspn(name + 2, "NKLZ0123456789");
	for (size_t i = 0; text_starts_with(name, "__") && i < COUNT_OF(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

const struct known_function *known_function(const char *name)
{
	static const struct known_function ordinary, plumbing = { .traits = KNOWN_PLUMBING };

	/* Retpolines and XRay's trampolines stand for an instruction, not for a function. */
	if (text_starts_with(name, "__x86_indirect_thunk") || text_starts_with(name, "__x86_return_thunk") ||
	    text_starts_with(name, "__llvm_retpoline") || text_starts_with(name, "__xray_"))
		return &plumbing;

	const struct known_function *found = bsearch(name, functions, COUNT_OF(functions), sizeof(*functions),
						     compare_with_name);
	return found ? found : belongs_to_sanitizer(name) ? &plumbing : &ordinary;
}

const char *known_managed_code(const char *name)
{
	if (text_starts_with(name, "Builtins_") || text_starts_with(name, "v8_Default_embedded_blob"))
		return "V8 walks the frames of its built-in code";
	if (text_starts_with(name, "SafeFetch") || text_starts_with(name, "_SafeFetch"))
		return "HotSpot expects its first instruction to fault where it is";
	if (text_starts_with(name, "caml") && name[4] >= 'A' && name[4] <= 'Z')
		return "OCaml's collector walks its frames";
	if (text_starts_with(name, "caml_apply") || text_starts_with(name, "caml_curry") ||
	    text_starts_with(name, "caml_tuplify") || text_starts_with(name, "caml_send") ||
	    text_starts_with(name, "caml_c_call") || text_equal(name, "caml_call_gc") ||
	    text_equal(name, "caml_start_program") || text_equal(name, "caml_program") ||
	    text_starts_with(name, "caml_callback"))
		return "OCaml's collector walks its frames";
	return NULL;
}

bool known_is_c_library(const char *module_name)
{
	return text_starts_with(module_name, "libc.so") || text_starts_with(module_name, "libc-2.") ||
	       text_starts_with(module_name, "libpthread") || text_starts_with(module_name, "libdl.so") ||
	       text_starts_with(module_name, "libdl-2.");
}

bool known_holds_managed_code(const char *module_name)
{
	return text_starts_with(module_name, "libnode.so") || text_starts_with(module_name, "libv8");
}

bool known_is_loader(const char *module_name)
{
	return text_starts_with(module_name, "ld-linux") || text_starts_with(module_name, "ld-2.");
}
