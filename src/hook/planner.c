#include "hook/planner.h"

#include <sys/stat.h>

#include "base/text.h"
#include "hook/draft.h"
#include "wire/log.h"

void planner_deinit(struct planner *planner)
{
	captures_deinit(&planner->captures);
	map_for_each(entry, &planner->studies)
		study_destroy(map_get_pointer(&planner->studies, entry->key));
	map_deinit(&planner->studies);
	map_deinit(&planner->imports);
	array_deinit(&planner->traits);
}

static uint64_t key_of(const struct stat *status, const struct module_setting *setting)
{
	const uint64_t identity[] = {
		status->st_dev,
		status->st_ino,
		(uint64_t)status->st_size,
		(uint64_t)status->st_ctim.tv_sec,
		(uint64_t)status->st_ctim.tv_nsec,
		setting->role,
		setting->program_is_instrumented,
	};

	return hash_bytes(identity, sizeof(identity), 0);
}

struct error *planner_study(struct planner *planner, int fd, const char *path, bool is_executable,
			    bool program_is_instrumented, struct study **study)
{
	struct module_setting setting = { .role = is_executable ? ROLE_EXECUTABLE : module_role_of_library(path) };
	struct elf_file *file;
	struct stat status;

	if (fstat(fd, &status))
		return error_new("cannot read %s: %m", path);
	if (known_is_c_library(path_base_name(path)))
		setting.role = ROLE_SYSTEM_LIBRARY;
	setting.program_is_instrumented = program_is_instrumented && setting.role == ROLE_OWN_LIBRARY;

	uint64_t key = key_of(&status, &setting);
	if ((*study = map_get_pointer(&planner->studies, key)))
		return NULL;
	TRY(elf_file_open_descriptor(fd, path, &file));
	file->symbol_folder = planner->symbol_folder;

	uint32_t module = catalog_add_module(planner->catalog,
					     &(struct module){ .path = path, .build_id = file->build_id });
	setting.name = catalog_module(planner->catalog, module)->name;
	setting.has_wanted_probes = captures_want_probes(&planner->captures, file, setting.name);
	*study = study_create(file, module, setting, planner->selection);
	map_put_pointer(&planner->studies, key, *study);
	return NULL;
}

static uint32_t number_function(struct planner *planner, const struct study *definer, const struct function *function,
				struct frame_traits traits)
{
	if (planner->catalog->function_count >= WIRE_FUNCTION_LIMIT)
		return 0;

	uint32_t number = catalog_add_function(planner->catalog, function);
	array_extend(&planner->traits, number + 1);
	planner->traits.items[number] = traits;
	captures_plan_function(&planner->captures, number, function, definer);
	return number;
}

uint32_t planner_number_unit(struct planner *planner, const struct study *study, struct unit *unit)
{
	struct function function = { unit->name, unit->address, unit->size, study->module, .is_import = false };

	if (!unit->function)
		unit->function = number_function(planner, study, &function,
						 (struct frame_traits){ unit->frame_size, unit->switches_stacks, false,
									text_equal(unit->name, "main"),
									unit->has_variable_frame, false });
	return unit->function;
}

uint32_t planner_number_import(struct planner *planner, const struct import *import, const struct study *definer)
{
	uint64_t key = hash_string(import->name, definer->module);
	uint32_t number = (uint32_t)map_get(&planner->imports, key);

	if (number)
		return number;

	const struct symbol *symbol = study_find_export(definer, import->name);
	struct function function = { import->name, symbol ? symbol->address : 0, symbol ? (uint32_t)symbol->size : 0,
				     definer->module, .is_import = true };
	number =
		number_function(planner, definer, &function,
				(struct frame_traits){ .switches_stacks = import->known->traits & KNOWN_SWITCHES_STACKS,
						       .jumps_away = import->known->traits & KNOWN_JUMPS });
	map_put(&planner->imports, key, number);
	return number;
}

uint32_t planner_number_span(struct planner *planner, const char *name)
{
	if (!planner->span_module)
		planner->span_module = catalog_add_module(planner->catalog, &(struct module){ .path = "[span]" });

	uint64_t key = hash_string(name, planner->span_module);
	if (!map_get(&planner->imports, key) && planner->catalog->function_count < WIRE_FUNCTION_LIMIT)
		map_put(&planner->imports, key,
			catalog_add_function(planner->catalog,
					     &(struct function){ name, .module = planner->span_module }));
	return (uint32_t)map_get(&planner->imports, key);
}

uint32_t planner_instrumented_function(struct planner *planner, struct study *study, uint64_t address)
{
	struct unit *unit = code_map_unit_at(study_map(study), address);

	if (!unit || unit->address != address)
		return 0;
	/* An inline function of a system library's header has the address of the library's own copy. */
	struct module_setting setting = { study->setting.name, ROLE_OWN_LIBRARY, .program_is_instrumented = true };
	struct candidate function = study_candidate(study, unit);
	if (unit->is_selected || (selection_wants_function(planner->selection, &setting, unit->name, true) &&
				  selection_needs(planner->selection, &function)))
		return planner_number_unit(planner, study, unit);
	return 0;
}

/* The module that a call of the import goes to: NULL if the call is counted there, and `study` if none is known. */
static const struct study *resolve(const struct study *study, const struct import *import, struct scope scope)
{
	for (size_t i = 0; i < scope.count; i++) {
		const struct study *other = scope.studies[i];
		const struct symbol *symbol = study_find_export(other, import->name);

		if (!symbol)
			continue;
		const struct unit *unit = other->is_traced ? code_map_unit_at(&other->map, symbol->address) : NULL;
		return unit && (unit->is_filtered_out || (unit->is_selected && !unit->obstacle)) ? NULL : other;
	}
	return study;
}

static bool needs_hooks(const struct study *study)
{
	return study->is_traced || study->has_annotations || known_is_c_library(study->setting.name) ||
	       known_is_loader(study->setting.name) || known_holds_managed_code(study->setting.name) ||
	       study_find_export(study, "_Unwind_Backtrace");
}

const struct buffer *planner_plan(struct planner *planner, struct study *study, struct scope scope)
{
	size_t count = study->is_traced ? study->map.imports.count : 0;
	AUTO_FREE const struct study **definers = memory_allocate(count, sizeof(struct study *));

	if (selection_wants_imports(planner->selection, &study->setting))
		for (size_t i = 0; i < count; i++)
			definers[i] = resolve(study, &study->map.imports.items[i], scope);

	uint64_t key = hash_bytes(definers, count * sizeof(struct study *), 0);
	struct buffer *plan = map_get_pointer(&study->plans, key);
	if (plan)
		return plan;

	plan = NEW(struct buffer);
	if (needs_hooks(study))
		draft_plan(planner, study, definers, plan);
	else
		buffer_append(plan, &(struct wire_plan){ .image = study->image }, sizeof(struct wire_plan));
	map_put_pointer(&study->plans, key, plan);
	study_drop_survey(study);
	return plan;
}
