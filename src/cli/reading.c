#include "cli/reading.h"

#include "formats/formats.h"
#include "symbols/locator.h"

const struct option_group reading_options = {
	"Input",
	(const struct command_option[]){
		{ "data", 'd', "PATH", "The recording, or - for a pipe (default: the newest in this folder)",
		  option_text, offsetof(struct reading_settings, path) },
		{ "input", 'i', "PATH", "The same as --data", option_text, offsetof(struct reading_settings, path) },
		{ 0 },
	},
};

struct error *reading_show_source(const struct reading_settings *settings, struct source *source, view_function *show,
				  const void *options)
{
	struct view view = {
		.source = source,
		.labels = labels_create(source->catalog, DEMANGLE_SIMPLE),
		.printer = terminal_open(&settings->terminal),
		.progress = terminal_progress(),
	};

	locator_attach(source->catalog, LOCATE_BY_BUILD_ID);
	show(&view, options);
	labels_destroy(view.labels);
	source_destroy(source);
	return terminal_close();
}

struct error *reading_show(const struct reading_settings *settings, view_function *show, const void *options)
{
	struct source *source;

	TRY(recording_open(settings->path, &terminal_notices, &source));
	return reading_show_source(settings, source, show, options);
}
