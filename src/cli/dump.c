#include "base/text.h"
#include "cli/measuring.h"
#include "cli/reading.h"
#include "filter/quantity.h"
#include "views/export/call_graphs.h"
#include "views/export/chrome.h"
#include "views/export/jsonl.h"
#include "views/export/raw.h"

struct dump_settings {
	struct reading_settings reading;
	const struct exporter *exporter; /* NULL for the first */
	struct measure_request measure;
	uint64_t sample_time;
};

static void write_raw(const struct view *view, const struct dump_settings *settings)
{
	(void)settings;
	raw_print(view);
}

static void write_chrome(const struct view *view, const struct dump_settings *settings)
{
	chrome_print(view, settings->measure.goes_outside_calls);
}

static void write_jsonl(const struct view *view, const struct dump_settings *settings)
{
	(void)settings;
	jsonl_print(view);
}

static void write_flame_graph(const struct view *view, const struct dump_settings *settings)
{
	*view->outcome = flame_graph_print(view, &settings->measure, settings->sample_time);
}

static void write_graphviz(const struct view *view, const struct dump_settings *settings)
{
	*view->outcome = graphviz_print(view, &settings->measure);
}

static void write_mermaid(const struct view *view, const struct dump_settings *settings)
{
	*view->outcome = mermaid_print(view, &settings->measure);
}

static const struct exporter {
	const char *name;
	void (*write)(const struct view *view, const struct dump_settings *settings);
} exporters[] = {
	{ "raw", write_raw },		{ "jsonl", write_jsonl },
	{ "chrome", write_chrome },	{ "flame-graph", write_flame_graph },
	{ "graphviz", write_graphviz }, { "mermaid", write_mermaid },
};

/* Serves --format=NAME, and the flags that are named after a format. */
static struct error *choose_exporter(const struct command_option *option, void *field, const char *text)
{
	AUTO_BUFFER(names);

	for (const struct exporter *exporter = exporters; exporter < exporters + COUNT_OF(exporters); exporter++) {
		if (text_equal(exporter->name, text ?: option->name)) {
			*(const struct exporter **)field = exporter;
			return NULL;
		}
		buffer_printf(&names, "%s%s", names.size ? "|" : "", exporter->name);
	}
	return error_usage("'%s' is not one of %s", text, buffer_terminated(&names));
}

static struct error *set_sample_time(const struct command_option *option, void *field, const char *text)
{
	(void)option;
	TRY(quantity_parse_duration(text, field));
	return *(uint64_t *)field ? NULL : error_usage("'%s' is less than a nanosecond", text);
}

#define FIELD(member) offsetof(struct dump_settings, member)

static const struct option_group dump_options = {
	"Dump",
	(const struct command_option[]){
		{ "format", 0, "FORMAT", "raw (the default), jsonl, or the name of a flag below", choose_exporter,
		  FIELD(exporter) },
		{ "chrome", 0, NULL, "Trace events, for Perfetto and chrome://tracing", choose_exporter,
		  FIELD(exporter) },
		{ "flame-graph", 0, NULL, "Folded stacks, for flamegraph.pl and speedscope", choose_exporter,
		  FIELD(exporter) },
		{ "graphviz", 0, NULL, "The call graph, for dot", choose_exporter, FIELD(exporter) },
		{ "mermaid", 0, NULL, "The call graph, as a Mermaid flowchart", choose_exporter, FIELD(exporter) },
		{ "sample-time", 0, "TIME", "With --flame-graph, the time of calls that counts as 1", set_sample_time,
		  FIELD(sample_time) },
		{ 0 },
	},
};

static void show(const struct view *view, const void *options)
{
	const struct dump_settings *settings = options;

	(settings->exporter ?: exporters)->write(view, settings);
}

static struct error *run(void *context, struct invocation *invocation)
{
	const struct dump_settings *settings = context;
	void (*write)(const struct view *, const struct dump_settings *) = (settings->exporter ?: exporters)->write;

	(void)invocation;
	if (settings->sample_time && write != write_flame_graph)
		return error_usage("--sample-time goes with --flame-graph");
	if (settings->measure.event && write != write_flame_graph && write != write_graphviz && write != write_mermaid)
		return error_usage("--event goes with --flame-graph, --graphviz or --mermaid");
	return reading_show(&settings->reading, show, settings);
}

const struct command dump_command = {
	.name = "dump",
	.summary = "Write the events for another program to read",
	.options = (const struct option_use[]){ { &dump_options, 0 },
						{ &measuring_options, offsetof(struct dump_settings, measure) },
						READING_OPTIONS(struct dump_settings, reading),
						{ 0 } },
	.settings_size = sizeof(struct dump_settings),
	.run = run,
};
