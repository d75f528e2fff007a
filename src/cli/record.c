#include "cli/tracing.h"
#include "formats/formats.h"

struct record_settings {
	struct tracing_settings tracing;
	const char *path;
};

static const struct option_group record_options = {
	"Output",
	(const struct command_option[]){
		{ "data", 'd', "PATH", "The recording, or - for a pipe (default: " DEFAULT_RECORDING ")", option_text,
		  offsetof(struct record_settings, path) },
		{ "output", 'o', "PATH", "The same as --data", option_text, offsetof(struct record_settings, path) },
		{ 0 },
	},
};

static struct error *run(void *context, struct invocation *invocation)
{
	struct record_settings *settings = context;
	CLEANUP(output_close) struct output output;
	struct record_result result;

	TRY(output_open(&output, settings->path ?: DEFAULT_RECORDING));
	TRY(tracing_run(&settings->tracing, &output, invocation, &result));
	tracing_summarize(&result, output.is_standard_output ? "the pipe" : output.path);
	return NULL;
}

static void free_settings(void *settings)
{
	tracing_settings_deinit(&((struct record_settings *)settings)->tracing);
}

const struct command record_command = {
	.name = "record",
	.operands = "PROGRAM [ARGUMENT...]",
	.summary = "Run a program and record its calls",
	.options = (const struct option_use[]){ TRACING_OPTIONS(struct record_settings, tracing),
						{ &record_options, 0 },
						{ 0 } },
	.settings_size = sizeof(struct record_settings),
	.runs_program = true,
	.run = run,
	.free_settings = free_settings,
};
