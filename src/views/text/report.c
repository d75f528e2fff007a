#include "views/text/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "views/listing.h"
#include "views/text/columns.h"

struct report {
	const struct view *view;
	const struct report_options *options;
	struct profile profile;
	struct buffer text;
};

static const struct task *task_of(const struct report *report, const struct profile_row *row)
{
	return catalog_task(report->view->source->catalog, row->task);
}

static const char *module_of(const struct report *report, const struct profile_row *row)
{
	return catalog_module_name_of(report->view->source->catalog, row->function);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct report *report = context;
	const struct profile_row *a = left, *b = right;

	if (a->totals.total != b->totals.total)
		return COMPARE(b->totals.total, a->totals.total);
	/* A caller comes before a callee that took all of its time. */
	if (a->totals.self != b->totals.self)
		return COMPARE(a->totals.self, b->totals.self);
	if (report->options->grouping == GROUP_BY_THREAD)
		return COMPARE(a->task, b->task);
	return (report->options->grouping == GROUP_BY_FUNCTION ?
			strcmp(label_of(report->view->labels, a->function)->name, label_of(report->view->labels, b->function)->name) :
			0) ?: strcmp(module_of(report, a), module_of(report, b));
}

static void begin_text(struct report *report)
{
	static const char *const subjects[] = {
		[GROUP_BY_FUNCTION] = "Function", [GROUP_BY_MODULE] = "Module", [GROUP_BY_THREAD] = "Thread"
	};

	buffer_printf(&report->text,
		      "  Total time   Self time       Calls  %s\n"
		      "  ==========  ==========  ==========  ====================\n",
		      subjects[report->options->grouping]);
}

static void write_text_row(struct report *report, const struct profile_row *row)
{
	struct buffer *text = &report->text;

	buffer_text(text, "  ");
	duration_append(text, row->totals.total, report->view->printer->has_colour);
	buffer_text(text, "  ");
	duration_append(text, row->totals.self, report->view->printer->has_colour);
	buffer_printf(text, "  %10" PRIu64 "  ", row->totals.calls);
	if (report->options->grouping == GROUP_BY_FUNCTION) {
		buffer_text(text, label_of(report->view->labels, row->function)->printable);
	} else if (report->options->grouping == GROUP_BY_MODULE) {
		name_append(text, module_of(report, row));
	} else {
		buffer_printf(text, "%" PRId32 " ", task_of(report, row)->tid);
		name_append(text, task_of(report, row)->name);
	}
	buffer_u8(text, '\n');
}

static void end_text(struct report *report)
{
	const struct profile *profile = &report->profile;

	if (profile->gaps)
		buffer_printf(&report->text, "\n# %s gap%s: %s events were lost, so these figures are too low\n",
			      count_text(profile->gaps).text, plural(profile->gaps),
			      profile->lost ? count_text(profile->lost).text : "some");
}

static void begin_json(struct report *report)
{
	buffer_text(&report->text, "{\"rows\":[");
}

static void write_json_row(struct report *report, const struct profile_row *row)
{
	struct buffer *text = &report->text;
	const struct totals *totals = &row->totals;

	buffer_text(text, row == report->profile.rows.items ? "\n{" : ",\n{");
	if (report->options->grouping == GROUP_BY_FUNCTION) {
		buffer_text(text, label_of(report->view->labels, row->function)->json);
	} else if (report->options->grouping == GROUP_BY_MODULE) {
		buffer_text(text, "\"module\":");
		text_append_json(text, module_of(report, row));
	} else {
		buffer_printf(text, "\"pid\":%" PRId32 ",\"tid\":%" PRId32 ",\"thread\":", task_of(report, row)->pid,
			      task_of(report, row)->tid);
		text_append_json(text, task_of(report, row)->name);
	}
	buffer_printf(text, ",\"calls\":%" PRIu64 ",\"total_ns\":%" PRIu64 ",\"self_ns\":%" PRIu64, totals->calls,
		      totals->total, totals->self);
	buffer_printf(text, ",\"p50_ns\":%" PRIu64 ",\"p99_ns\":%" PRIu64 ",\"max_ns\":%" PRIu64 "}",
		      MIN(histogram_percentile(&totals->durations, 50), totals->longest),
		      MIN(histogram_percentile(&totals->durations, 99), totals->longest), totals->longest);
}

static void end_json(struct report *report)
{
	buffer_printf(&report->text, "\n],\"gaps\":%" PRIu64 ",\"lost\":%" PRIu64 "}\n", report->profile.gaps,
		      report->profile.lost);
}

static const struct layout {
	void (*begin)(struct report *report);
	void (*write_row)(struct report *report, const struct profile_row *row);
	void (*end)(struct report *report);
} layouts[] = {
	[REPORT_TEXT] = { begin_text, write_text_row, end_text },
	[REPORT_JSON] = { begin_json, write_json_row, end_json },
};

void report_print(const struct view *view, const struct report_options *options)
{
	const struct layout *layout = &layouts[options->format];
	struct profile_request request = { options->grouping, options->format == REPORT_JSON, view->labels,
					   view->progress };
	struct report report = { .view = view, .options = options };

	profile_init(&report.profile, view->source, &request);
	if (report.profile.rows.count)
		qsort_r(report.profile.rows.items, report.profile.rows.count, sizeof(struct profile_row), compare_rows,
			&report);
	layout->begin(&report);
	array_for_each(row, &report.profile.rows) {
		layout->write_row(&report, row);
		if (report.text.size >= LISTING_TEXT_LIMIT && !view_print(view, &report.text))
			break;
	}
	layout->end(&report);
	view_print(view, &report.text);
	buffer_deinit(&report.text);
	profile_deinit(&report.profile);
}
