#include "cli/reading.h"
#include "views/export/jsonl.h"

struct dump_settings {
	struct reading_settings reading;
	unsigned format;
};

/* In the order of the option's choices. */
static void (*const exporters[])(const struct view *view) = { jsonl_print };

static const struct option_group dump_options = {
	"Dump",
	(const struct command_option[]){
		{ "format", 0, "jsonl", "What to write", option_choice, offsetof(struct dump_settings, format) },
		{ 0 },
	},
};

static void show(const struct view *view, const void *options)
{
	exporters[((const struct dump_settings *)options)->format](view);
}

static struct error *run(void *context, struct invocation *invocation)
{
	const struct dump_settings *settings = context;

	(void)invocation;
	return reading_show(&settings->reading, show, settings);
}

const struct command dump_command = {
	.name = "dump",
	.summary = "Write the events for another program to read",
	.options = (const struct option_use[]){ { &dump_options, 0 },
						READING_OPTIONS(struct dump_settings, reading),
						{ 0 } },
	.settings_size = sizeof(struct dump_settings),
	.run = run,
};
