/* Makes the plans that the runtime carries out, and numbers the functions that they hook. */
#pragma once

#include "hook/captures.h"
#include "hook/study.h"

/* What the recorder needs to know of a function: mostly what tells a deep frame from another stack. */
struct frame_traits {
	uint32_t frame_size;
	bool switches_stacks, jumps_away;
	bool is_main;
	bool has_variable_frame; /* by alloca() or an array of variable length */
	bool can_be_unhooked; /* while threads run */
};

struct planner {
	struct selection *selection;
	struct catalog *catalog;
	struct symbol_folder *symbol_folder; /* or NULL */
	struct map studies; /* by file and setting */
	struct map imports; /* function numbers of imports and of spans, by name and module */
	uint32_t span_module;
	struct captures captures;
	ARRAY(struct frame_traits) traits; /* by function number */
};

/* The modules of a process, in the order in which the loader looks for a symbol. */
struct scope {
	struct study *const *studies;
	size_t count;
};

void planner_deinit(struct planner *planner);

/* The study belongs to the planner. `fd` stays the caller's. */
struct error *planner_study(struct planner *planner, int fd, const char *path, bool is_executable,
			    bool program_is_instrumented, struct study **study) MUST_CHECK;

/* The bytes that wire/plan.h describes. They belong to the study. */
const struct buffer *planner_plan(struct planner *planner, struct study *study, struct scope scope);

/* The number of the function that -finstrument-functions names by `address`, or 0 if it is not wanted. */
uint32_t planner_instrumented_function(struct planner *planner, struct study *study, uint64_t address);

/* A span of tracelace.h is shown as a function of a module of its own. */
uint32_t planner_number_span(struct planner *planner, const char *name);

/* For the parts of the planner. Each returns 0 when the numbers have run out. */
uint32_t planner_number_unit(struct planner *planner, const struct study *study, struct unit *unit);
uint32_t planner_number_import(struct planner *planner, const struct import *import, const struct study *definer);
