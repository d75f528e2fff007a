#include <fcntl.h>

#include "base/text.h"
#include "cli/reading.h"
#include "cli/tracing.h"
#include "formats/formats.h"
#include "views/text/replay.h"

struct live_settings {
	struct tracing_settings tracing;
	struct reading_settings reading;
};

static const struct option_group live_options = {
	"Output",
	(const struct command_option[]){
		{ "data", 'd', "PATH", "Keep the recording, in this file", option_text,
		  offsetof(struct live_settings, reading.path) },
		{ "output", 'o', "PATH", "The same as --data", option_text,
		  offsetof(struct live_settings, reading.path) },
		{ 0 },
	},
};

static void show(const struct view *view, const void *options)
{
	(void)options;
	replay_print(view);
}

static struct error *run(void *context, struct invocation *invocation)
{
	struct live_settings *settings = context;
	const char *path = settings->reading.path;
	CLEANUP(output_close) struct output output;
	struct record_result result;
	struct source *source;

	TRY(output_open(&output, path));
	if (path && !output.temporary_path)
		return error_usage("`live` reads its recording back, so -d must name a file; `record` can write to %s",
				   path);
	TRY(tracing_run(&settings->tracing, &output, invocation, &result));
	TRY(recording_open_file(fcntl(output.fd, F_DUPFD_CLOEXEC, 0), path ?: "the recording", &terminal_notices,
				&source));
	TRY(reading_show_source(&settings->reading, source, show, NULL));
	tracing_summarize(&result, path);
	return NULL;
}

static void free_settings(void *settings)
{
	tracing_settings_deinit(&((struct live_settings *)settings)->tracing);
}

const struct command live_command = {
	.name = "live",
	.operands = "PROGRAM [ARGUMENT...]",
	.summary = "Run a program and print its calls (the default command)",
	.options = (const struct option_use[]){ { &tracing_options, offsetof(struct live_settings, tracing) },
						{ &live_options, 0 },
						{ 0 } },
	.settings_size = sizeof(struct live_settings),
	.runs_program = true,
	.run = run,
	.free_settings = free_settings,
};
