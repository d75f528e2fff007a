#include "cli/reading.h"

#include "formats/formats.h"
#include "symbols/locator.h"

const struct option_group reading_options = {
	"Input",
	(const struct command_option[]){
		{ "data", 'd', "PATH", "The recording, or - for a pipe (default: the newest in this folder)",
		  option_text, offsetof(struct reading_settings, path) },
		{ "input", 'i', "PATH", "The same as --data", option_text, offsetof(struct reading_settings, path) },
		{ "symfs", 0, "DIR", "Look for a perf.data's binaries below this folder, not below /", option_text,
		  offsetof(struct reading_settings, source.symfs) },
		{ "kallsyms", 0, "FILE", "Name a perf.data's kernel code from this copy of /proc/kallsyms", option_text,
		  offsetof(struct reading_settings, source.kallsyms) },
		{ "no-inline", 0, NULL, "Count samples in inlined code for the function that holds it", option_set,
		  offsetof(struct reading_settings, source.no_inline) },
		{ "no-itrace", 0, NULL, "Step over a hardware trace", option_set,
		  offsetof(struct reading_settings, source.no_itrace) },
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

	source->options = settings->source;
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
