#include "views/text/report.h"

#include "cli/reading.h"

struct report_settings {
	struct reading_settings reading;
	struct report_options report;
};

static const struct option_group report_options = {
	"Report",
	(const struct command_option[]){
		{ "format", 0, "text|json", "How to print it", option_choice, offsetof(struct report_options, format) },
		{ "by", 0, "function|module|thread", "What a row stands for", option_choice,
		  offsetof(struct report_options, grouping) },
		{ 0 },
	},
};

static void show(const struct view *view, const void *options)
{
	report_print(view, options);
}

static struct error *run(void *context, struct invocation *invocation)
{
	const struct report_settings *settings = context;

	(void)invocation;
	return reading_show(&settings->reading, show, &settings->report);
}

const struct command report_command = {
	.name = "report",
	.summary = "Add up calls and time by function",
	.options = (const struct option_use[]){ { &report_options, offsetof(struct report_settings, report) },
						READING_OPTIONS(struct report_settings, reading),
						{ 0 } },
	.settings_size = sizeof(struct report_settings),
	.run = run,
};
