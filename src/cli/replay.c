#include "cli/reading.h"
#include "cli/replaying.h"

struct replay_settings {
	struct reading_settings reading;
	struct replaying_settings replaying;
};

static void show_text(const struct view *view, const void *options)
{
	replay_print(view, options);
}

static void show(const struct view *view, const void *options)
{
	const struct replaying_settings *settings = options;

	page_show(view, settings->format, show_text, &settings->replay);
}

static struct error *run(void *context, struct invocation *invocation)
{
	struct replay_settings *settings = context;

	(void)invocation;
	TRY(replaying_check(&settings->replaying));
	replaying_adapt(&settings->replaying, &settings->reading.filters.narrowing);
	return reading_show(&settings->reading, show, &settings->replaying);
}

const struct command replay_command = {
	.name = "replay",
	.summary = "Print every call, nested, in order of time",
	.options = (const struct option_use[]){ { &replaying_options, offsetof(struct replay_settings, replaying) },
						READING_OPTIONS(struct replay_settings, reading),
						{ 0 } },
	.settings_size = sizeof(struct replay_settings),
	.run = run,
};
