/* -S, which `script`, `record` and `live` share. */
#pragma once

#include "cli/reading.h"
#include "cli/tracing.h"
#include "views/script/script.h"

struct scripting_settings {
	const char *path; /* or NULL, and then the functions below do nothing */
	struct script script;
	struct script_request request;
	struct arena words; /* of the options that the script asks for */
};

extern const struct option_group scripting_options;

/* Checks the script, before any program starts. */
struct error *scripting_prepare(struct scripting_settings *scripting) MUST_CHECK;
/* The same, and adds the options of its "uftrace-option:" lines to the command's settings. */
struct error *scripting_prepare_recording(struct scripting_settings *scripting, const struct command *command,
					  void *settings) MUST_CHECK;
void scripting_settings_deinit(struct scripting_settings *scripting);

/* Runs the script over the recording that was just made, as `reading` shows it. */
struct error *scripting_run_on_output(struct scripting_settings *scripting, const struct tracing_settings *tracing,
				      const struct reading_settings *reading, const struct output *output,
				      const struct invocation *invocation) MUST_CHECK;
/* A view_function, whose options are a pointer to a pointer to the settings. */
void scripting_show(const struct view *view, const void *scripting);
