/* Works out the capture of each function and probe, from the user's rules and from what is known of their types. */
#pragma once

#include "filter/capture_rules.h"
#include "hook/capture.h"
#include "hook/module_data.h"

/* A probe to hook. */
struct probe_site {
	uint64_t address, semaphore;
	uint32_t number;
	const struct capture *capture;
	bool is_hooked; /* set by machine_rewrite() */
};

typedef ARRAY(struct probe_site) probe_sites;

/* A zeroed one captures nothing. */
struct captures {
	struct capture_rules *rules;
	struct notices *notices;
	bool guards_memory; /* libc's functions that unmap are hooked, so that the runtime can read heaps directly */
	unsigned readings; /* those that this machine can make */
	ARRAY(struct capture *) of_functions, of_probes; /* by number; NULL where nothing is wanted */
	struct map modules; /* struct module_data, by module */
	struct arena strings;
};

void captures_deinit(struct captures *captures);

/* For a function that has just been numbered. `definer` has its code. */
void captures_plan_function(struct captures *captures, uint32_t number, const struct function *function,
			    const struct study *definer);
/* Whether the module has a probe that is wanted, so that its code must be decoded. */
bool captures_want_probes(struct captures *captures, const struct elf_file *file, const char *module);
/* Appends the module's wanted probes, by address. */
void captures_plan_probes(struct captures *captures, const struct study *study, probe_sites *sites);
void captures_warn_of_unhooked(const struct captures *captures, const struct study *study, const probe_sites *sites);

struct module_data *captures_module(struct captures *captures, const struct study *study);

static inline const struct capture *captures_of_function(const struct captures *captures, uint32_t number)
{
	return number < captures->of_functions.count ? captures->of_functions.items[number] : NULL;
}

static inline uint32_t captures_string_limit(const struct captures *captures)
{
	return captures->rules && captures->rules->string_limit ? captures->rules->string_limit : DEFAULT_STRING_LIMIT;
}
