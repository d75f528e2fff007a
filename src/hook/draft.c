#include "hook/draft.h"

#include "hook/plan_writer.h"

struct draft {
	struct planner *planner;
	struct study *study;
	struct survey *survey;
	struct code_map *map;
	struct rewrite rewrite;
	bool is_first; /* the plan whose hooks are counted */
	bool *exit_is_unseen; /* by unit: no stub sees its calls return */
};

static struct unit *caller_of(const struct draft *draft, const struct reference *reference)
{
	return &draft->map->units.items[reference->unit];
}

static bool any_reads_callers(const struct code_map *map)
{
	array_for_each(unit, &map->units)
		if (unit->returns_read > 1)
			return true;
	return false;
}

/* A function that reads its caller's return address makes that caller one whose return address is read. */
static void spread_return_reads(struct draft *draft)
{
	for (bool changed = any_reads_callers(draft->map); changed;) {
		changed = false;
		array_for_each(reference, &draft->survey->references) {
			const struct unit *callee = survey_callee_of(draft->survey, reference);
			struct unit *caller = caller_of(draft, reference);
			int reach = callee && callee->returns_read > 1 ?
					    callee->returns_read - (reference->kind == REFERENCE_CALL) :
					    0;

			if (reach > caller->returns_read) {
				caller->returns_read = (uint8_t)reach;
				changed = true;
			}
		}
	}
}

/* A cold part works on its function's frame. */
static void adopt_fragments(struct draft *draft)
{
	array_for_each(reference, &draft->survey->references) {
		const struct unit *part = reference->kind == REFERENCE_JUMP ?
						  code_map_unit_at(draft->map, reference->to) :
						  NULL;
		struct unit *owner = caller_of(draft, reference);

		if (part && part->is_fragment)
			owner->returns_read = MAX(owner->returns_read, part->returns_read);
	}
}

static struct thunk *thunk_of_import(const struct draft *draft, const struct import *import)
{
	return &draft->rewrite.import_thunks[import - draft->map->imports.items];
}

static bool switches_unseen(const struct draft *draft, const struct reference *reference)
{
	const struct import *import = survey_import_of(draft->survey, reference);
	const struct unit *callee = import ? NULL : survey_callee_of(draft->survey, reference);

	if (import)
		return (import->known->traits & KNOWN_SWITCHES_STACKS) && !thunk_of_import(draft, import)->logs;
	return callee && callee->switches_stacks && !callee->is_selected;
}

/* Where the function that switches stacks is not hooked, the last that is seen of a coroutine is its caller. */
static void find_stack_switchers(struct draft *draft)
{
	bool any = false;

	array_for_each(unit, &draft->map->units) {
		unit->switches_stacks &= !(unit->known->traits & KNOWN_KEEPS_STACK);
		any |= unit->switches_stacks && !unit->is_selected;
	}
	array_for_each(import, &draft->map->imports)
		any |= (import->known->traits & KNOWN_SWITCHES_STACKS) && !thunk_of_import(draft, import)->logs;
	if (!any)
		return;
	array_for_each(reference, &draft->survey->references)
		if (caller_of(draft, reference)->is_selected && switches_unseen(draft, reference))
			caller_of(draft, reference)->switches_stacks = true;
}

static void choose_import_thunks(struct draft *draft, const struct study *const *definers)
{
	draft->rewrite.import_thunks = memory_allocate(draft->map->imports.count, sizeof(struct thunk));
	array_for_each(reference, &draft->survey->references) {
		const struct import *import = reference->kind > REFERENCE_JUMP ?
						      code_map_import_at(draft->map, reference->to) :
						      NULL;

		if (!import || !thunk_is_empty(thunk_of_import(draft, import)))
			continue;

		const struct study *definer = definers[import - draft->map->imports.items];
		struct thunk *thunk = thunk_of_import(draft, import);
		if (import->known->traits & KNOWN_INSTRUMENT_HOOK)
			thunk->service = import->known->service;
		if (!definer || (import->known->traits & KNOWN_PLUMBING))
			continue;

		struct selection *selection = draft->planner->selection;
		struct candidate function = { import->name, definer->setting.name, .is_import = true };
		if (!selection_wants_import(selection, import->name, definer->setting.name) ||
		    !selection_needs(selection, &function) ||
		    !(thunk->function = planner_number_import(draft->planner, import, definer)))
			continue;
		thunk->logs = (import->known->traits & KNOWN_READS_RETURN) ||
					      selection_spares_return(selection, &function) ?
				      LOG_UNWATCHED_CALL :
				      LOG_CALL;
		thunk->capture = captures_of_function(&draft->planner->captures, thunk->function);
		draft->study->found += draft->is_first;
	}
}

static void skip(struct draft *draft, const struct unit *unit, const char *reason)
{
	if (draft->is_first)
		array_push(&draft->study->skipped, (struct skipped_hook){ unit->name, reason, draft->study->module });
}

static bool is_in_c_runtime(const struct study *study)
{
	return known_is_c_library(study->setting.name) || known_is_loader(study->setting.name);
}

/* A module that exports the instrumentation's hooks is reached through other modules' imports, which are observed. */
static struct service service_of(const struct draft *draft, const struct unit *unit, uint64_t *companion)
{
	const struct known_function *known = unit->known;
	bool applies = known->anywhere || is_in_c_runtime(draft->study);

	if (known->traits & KNOWN_INSTRUMENT_HOOK)
		applies = draft->study->setting.role == ROLE_EXECUTABLE;
	if (known->traits & KNOWN_UNMAPS)
		applies = draft->planner->captures.guards_memory && known_is_c_library(draft->study->setting.name);
	if (applies && known->service.companion) {
		const struct unit *other = code_map_unit_named(draft->map, known->service.companion);

		applies = other;
		*companion = other ? other->address : 0;
	}
	return applies ? known->service : (struct service){ .kind = SERVICE_NONE };
}

static void choose_entry_thunk(struct draft *draft, struct unit *unit)
{
	bool is_known_reader = (unit->known->traits & KNOWN_READS_RETURN) && is_in_c_runtime(draft->study);
	struct candidate function = study_candidate(draft->study, unit);
	bool reads_return = is_known_reader ||
			    (unit->is_selected && selection_spares_return(draft->planner->selection, &function)) ||
			    (unit->returns_read && unit_is_hookable(unit) && draft->study->is_traced);
	struct thunk thunk = { .logs = reads_return ? LOG_UNWATCHED_CALL : LOG_NOTHING };

	thunk.service = service_of(draft, unit, &thunk.companion);
	draft->study->found += unit->is_selected && draft->is_first;
	if (unit->is_selected && unit->obstacle) {
		skip(draft, unit, unit->obstacle);
	} else if (unit->is_selected && !planner_number_unit(draft->planner, draft->study, unit)) {
		skip(draft, unit, "the recording has 4,194,304 functions already");
	} else if (unit->is_selected && !unit->calls_instrument_hook) {
		thunk.logs = reads_return ? LOG_UNWATCHED_CALL : LOG_CALL;
		thunk.function = unit->function;
		draft->exit_is_unseen[unit - draft->map->units.items] = reads_return && !unit->pops_return;
	}
	/* Instrumented code reads its return address only to pass it to the hooks. */
	if (unit->calls_instrument_hook)
		thunk.logs = LOG_NOTHING;
	thunk.capture = unit->is_selected ? captures_of_function(&draft->planner->captures, unit->function) : NULL;
	/* Its own hooks come too late for its arguments, and too early for its result. */
	if (unit->calls_instrument_hook && thunk.capture) {
		thunk.logs = LOG_CALL;
		thunk.function = unit->function;
	}
	if (!thunk_is_empty(&thunk) && !unit->obstacle)
		array_push(&draft->rewrite.hooks,
			   (struct hook){ .address = unit->address, .unit = unit, .thunk = thunk });
}

/* The second return of setjmp() is where the calls that longjmp() left are seen to have ended. */
static bool import_return_is_unseen(const struct draft *draft, const struct import *import)
{
	const struct thunk *thunk = thunk_of_import(draft, import);

	return thunk->logs == LOG_UNWATCHED_CALL || (!thunk->logs && (import->known->traits & KNOWN_RETURNS_TWICE));
}

/* No call that returns into a sanitizer's module gets a stub. */
static bool is_sanitized(const struct draft *draft)
{
	return draft->map->known_traits & KNOWN_SANITIZER;
}

static bool return_is_unseen(const struct draft *draft, const struct reference *reference)
{
	const struct import *import = survey_import_of(draft->survey, reference);
	const struct unit *callee = import ? NULL : survey_callee_of(draft->survey, reference);

	if (is_sanitized(draft) && !(caller_of(draft, reference)->known->traits & KNOWN_PLUMBING))
		return !(survey_traits_of(draft->survey, reference) & KNOWN_PLUMBING);
	if (import)
		return import_return_is_unseen(draft, import);
	return callee && draft->exit_is_unseen[callee - draft->map->units.items];
}

static bool any_return_is_unseen(const struct draft *draft)
{
	array_for_each(import, &draft->map->imports)
		if (import_return_is_unseen(draft, import))
			return true;
	return memchr(draft->exit_is_unseen, true, draft->map->units.count);
}

static const struct capture *capture_of_return(const struct draft *draft, const struct reference *reference)
{
	const struct import *import = survey_import_of(draft->survey, reference);
	const struct unit *callee = import ? NULL : survey_callee_of(draft->survey, reference);
	uint32_t function = import ? thunk_of_import(draft, import)->function : callee ? callee->function : 0;
	const struct capture *capture = captures_of_function(&draft->planner->captures, function);

	return capture && capture->wants ? capture : NULL;
}

/* A call whose return address must stay as it is gets its exit from a hook at that address. */
static void choose_landings(struct draft *draft)
{
	if (!is_sanitized(draft) && !any_return_is_unseen(draft))
		return;
	array_for_each(reference, &draft->survey->references)
		if ((reference->kind == REFERENCE_JUMP || reference->kind == REFERENCE_SLOT_JUMP) &&
		    !caller_of(draft, reference)->is_plt && return_is_unseen(draft, reference))
			draft->exit_is_unseen[reference->unit] = true;
	array_for_each(reference, &draft->survey->references) {
		const struct unit *caller = caller_of(draft, reference);
		struct hook hook = { reference->from + reference->length, caller, .thunk.logs = LOG_LANDING };

		if ((reference->kind == REFERENCE_CALL || reference->kind == REFERENCE_SLOT_CALL ||
		     reference->kind == REFERENCE_COMPUTED_CALL) &&
		    !caller->is_irregular && hook.address < caller->address + caller->size &&
		    return_is_unseen(draft, reference)) {
			hook.thunk.capture = capture_of_return(draft, reference);
			array_push(&draft->rewrite.hooks, hook);
		}
	}
}

/* The loader would write into code that has been moved, or over a jump. */
static void rule_out_text_relocations(struct draft *draft)
{
	if (!elf_file_has_text_relocations(draft->map->file))
		return;
	array_for_each(unit, &draft->map->units)
		unit->obstacle = "its module has text relocations; build it with -fPIC";
	draft->survey->references.count = 0;
}

static bool hooks_all_that_unmap(const struct draft *draft)
{
	size_t wanted = 0, hooked = 0;

	array_for_each(unit, &draft->map->units)
		wanted += !!(unit->known->traits & KNOWN_UNMAPS);
	array_for_each(hook, &draft->rewrite.hooks)
		hooked += hook->thunk.service.kind && (hook->unit->known->traits & KNOWN_UNMAPS) && !hook->failure;
	return hooked && hooked == wanted;
}

void draft_plan(struct planner *planner, struct study *study, const struct study *const *definers, struct buffer *plan)
{
	struct survey *survey = study_survey(study);
	AUTO_FREE bool *exit_is_unseen = memory_allocate(survey->map->units.count, sizeof(bool));
	struct draft draft = {
		planner, study, survey, survey->map, .is_first = !study->plans.count, .exit_is_unseen = exit_is_unseen
	};

	rule_out_text_relocations(&draft);
	choose_import_thunks(&draft, definers);
	adopt_fragments(&draft);
	spread_return_reads(&draft);
	find_stack_switchers(&draft);
	array_for_each(unit, &draft.map->units)
		choose_entry_thunk(&draft, unit);
	choose_landings(&draft);
	captures_plan_probes(&planner->captures, study, &draft.rewrite.probes);

	machine_rewrite(&draft.rewrite, survey, study->image.low);
	array_for_each(hook, &draft.rewrite.hooks)
		if (hook->failure && hook->thunk.function)
			skip(&draft, hook->unit, hook->failure);
	study->guards_memory = hooks_all_that_unmap(&draft);
	if (draft.is_first)
		captures_warn_of_unhooked(&planner->captures, study, &draft.rewrite.probes);
	array_for_each(patch, &draft.rewrite.patches)
		if (patch->function && wire_patch_word(patch->address, patch->size))
			planner->traits.items[patch->function].can_be_unhooked = true;
	plan_write(plan, &draft.rewrite, draft.map, study->image);

	free(draft.rewrite.import_thunks);
	buffer_deinit(&draft.rewrite.area);
	array_deinit(&draft.rewrite.hooks);
	array_deinit(&draft.rewrite.probes);
	array_deinit(&draft.rewrite.fixups);
	array_deinit(&draft.rewrite.origins);
	array_deinit(&draft.rewrite.islands);
	array_deinit(&draft.rewrite.patches);
}
