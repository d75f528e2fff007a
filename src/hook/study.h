/* What is known of one module's file, and which of its functions are wanted. It serves every process that loads it. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "hook/selection.h"
#include "hook/survey.h"
#include "model/source.h"

struct study {
	struct elf_file *file;
	uint32_t module; /* in the catalog */
	struct module_setting setting;
	struct wire_range image;
	struct symbol_table exports;
	struct map export_by_name;

	bool has_annotations; /* it uses tracelace.h */
	bool has_map, is_traced; /* without `is_traced`, only what the runtime needs is hooked */
	struct code_map map;
	struct survey *survey; /* or NULL: it is large, so it is dropped once a plan is made */

	bool guards_memory; /* it is a libc, and all of its functions that unmap are hooked */

	struct map plans; /* struct buffer, by where the imports lead */
	/* Of the first plan. */
	uint64_t found;
	ARRAY(struct skipped_hook) skipped;
	bool is_reported;
};

/* Takes `file`. For an executable, this finds out `setting.program_is_instrumented`. */
struct study *study_create(struct elf_file *file, uint32_t module, struct module_setting setting,
			   struct selection *selection);
void study_destroy(struct study *study);

const struct symbol *study_find_export(const struct study *study, const char *name);
/* Makes the map, or the survey, if it is not there. */
/* The unit, as filters see it. */
static inline struct candidate study_candidate(const struct study *study, const struct unit *unit)
{
	return (struct candidate){ unit->name, study->setting.name, unit->size, .module_number = study->module,
				   .address = unit->address };
}

struct code_map *study_map(struct study *study);
struct survey *study_survey(struct study *study);
void study_drop_survey(struct study *study);

static inline bool unit_is_hookable(const struct unit *unit)
{
	return !unit->is_fragment && !(unit->known->traits & KNOWN_PLUMBING);
}
