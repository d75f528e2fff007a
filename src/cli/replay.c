#include "views/text/replay.h"

#include "cli/reading.h"

struct replay_settings {
	struct reading_settings reading;
};

static void show(const struct view *view, const void *options)
{
	(void)options;
	replay_print(view);
}

static struct error *run(void *context, struct invocation *invocation)
{
	const struct replay_settings *settings = context;

	(void)invocation;
	return reading_show(&settings->reading, show, NULL);
}

const struct command replay_command = {
	.name = "replay",
	.summary = "Print every call, nested, in order of time",
	.options = (const struct option_use[]){ READING_OPTIONS(struct replay_settings, reading), { 0 } },
	.settings_size = sizeof(struct replay_settings),
	.run = run,
};
