#include "hook/study.h"

#include "base/text.h"

static void measure_image(struct study *study)
{
	study->image.low = UINT64_MAX;
	array_for_each(segment, &study->file->segments) {
		if (segment->p_type == PT_LOAD) {
			study->image.low = MIN(study->image.low, segment->p_vaddr);
			study->image.high = MAX(study->image.high, segment->p_vaddr + segment->p_memsz);
		}
	}
	study->image.low = MIN(study->image.low, study->image.high);
}

static void index_exports(struct study *study)
{
	symbol_table_add(&study->exports, study->file, SHT_DYNSYM);
	array_for_each(symbol, &study->exports.symbols)
		map_put_pointer(&study->export_by_name, hash_string(symbol->name, 0), symbol);
}

const struct symbol *study_find_export(const struct study *study, const char *name)
{
	const struct symbol *symbol = map_get_pointer(&study->export_by_name, hash_string(name, 0));

	return symbol && text_equal(symbol->name, name) ? symbol : NULL;
}

struct code_map *study_map(struct study *study)
{
	if (!study->has_map)
		code_map_init(&study->map, study->file, !study->is_traced);
	study->has_map = true;
	return &study->map;
}

struct survey *study_survey(struct study *study)
{
	if (!study->survey) {
		study->survey = NEW(struct survey);
		survey_init(study->survey, study_map(study), !study->is_traced);
	}
	return study->survey;
}

void study_drop_survey(struct study *study)
{
	if (study->survey)
		survey_deinit(study->survey);
	free(study->survey);
	study->survey = NULL;
}

/* Returns whether any function is instrumented. */
static bool find_instrumentation(struct survey *survey)
{
	bool found = false;

	if (!(survey->map->known_traits & (KNOWN_PROFILING_HOOK | KNOWN_INSTRUMENT_HOOK)))
		return false;
	array_for_each(reference, &survey->references) {
		struct unit *unit = &survey->map->units.items[reference->unit];
		unsigned traits = unit->is_plt ? 0 : survey_traits_of(survey, reference);

		unit->calls_profiling_hook |= !!(traits & KNOWN_PROFILING_HOOK);
		unit->calls_instrument_hook |= !!(traits & KNOWN_INSTRUMENT_HOOK);
		found |= unit->calls_profiling_hook || unit->calls_instrument_hook;
	}
	return found;
}

static void select_functions(struct study *study, struct selection *selection)
{
	bool is_instrumented = find_instrumentation(study_survey(study));

	if (study->setting.role == ROLE_EXECUTABLE)
		study->setting.program_is_instrumented = is_instrumented;
	if (!selection_reaches(selection, &study->setting))
		return;
	array_for_each(unit, &study->map.units) {
		struct candidate function = study_candidate(study, unit);

		if (!unit_is_hookable(unit) ||
		    !selection_wants_function(selection, &study->setting, unit->name,
					      unit->calls_profiling_hook || unit->calls_instrument_hook))
			continue;
		unit->is_selected = selection_needs(selection, &function);
		unit->is_filtered_out = !unit->is_selected;
	}
}

struct study *study_create(struct elf_file *file, uint32_t module, struct module_setting setting,
			   struct selection *selection)
{
	struct study *study = NEW(struct study);

	*study = (struct study){ .file = file, .module = module, .setting = setting };
	measure_image(study);
	index_exports(study);
	study->has_annotations = elf_file_section(file, ANNOTATION_SECTION, &(GElf_Shdr){ 0 });
	study->is_traced = !known_is_loader(setting.name) &&
			   (setting.role == ROLE_EXECUTABLE || setting.has_wanted_probes ||
			    selection_reaches(selection, &setting) || selection_wants_imports(selection, &setting));
	if (study->is_traced)
		select_functions(study, selection);
	return study;
}

void study_destroy(struct study *study)
{
	map_for_each(entry, &study->plans) {
		struct buffer *plan = map_get_pointer(&study->plans, entry->key);

		buffer_deinit(plan);
		free(plan);
	}
	map_deinit(&study->plans);
	study_drop_survey(study);
	if (study->has_map)
		code_map_deinit(&study->map);
	array_deinit(&study->skipped);
	map_deinit(&study->export_by_name);
	symbol_table_deinit(&study->exports);
	elf_file_destroy(study->file);
	free(study);
}
