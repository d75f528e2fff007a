#include "views/text/info.h"

#include "cli/reading.h"

struct info_settings {
	struct reading_settings reading;
	enum { INFO_TEXT, INFO_JSON } format;
};

static const struct option_group info_options = {
	"Information",
	(const struct command_option[]){
		{ "format", 0, "text|json", "How to print it", option_choice, offsetof(struct info_settings, format) },
		{ 0 },
	},
};

static void show(const struct view *view, const void *options)
{
	const struct info_settings *settings = options;

	if (view->source->operations->verify)
		view->source->operations->verify(view->source);
	if (settings->format == INFO_JSON)
		info_print_json(view);
	else
		info_print_text(view);
}

static struct error *run(void *context, struct invocation *invocation)
{
	const struct info_settings *settings = context;

	(void)invocation;
	return reading_show(&settings->reading, show, settings);
}

const struct command info_command = {
	.name = "info",
	.summary = "Say what a recording holds, and which functions could not be hooked",
	.options = (const struct option_use[]){ { &info_options, 0 },
						READING_OPTIONS(struct info_settings, reading),
						{ 0 } },
	.settings_size = sizeof(struct info_settings),
	.run = run,
};
