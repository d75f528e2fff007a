#include "views/web/viewer.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

enum { WIDTH_LIMIT = 8192, SOURCE_SIZE_LIMIT = 64 << 20, LINES_BEFORE = 2, LINES_AFTER = 12 };

struct error *viewer_init(struct viewer *viewer, const struct view *view, const struct measure_request *request)
{
	*viewer = (struct viewer){ .view = view };
	source_span(view->source, &viewer->begin, &viewer->end);
	viewer->begin = MIN(source_beginning(view->source), viewer->end);
	return measure_choose(&viewer->measure, view->source, request);
}

struct question viewer_whole(const struct viewer *viewer)
{
	return (struct question){ { viewer->begin, viewer->end, 0 }, .most = UINT64_MAX };
}

void baseline_init(struct baseline *baseline, const struct viewer *viewer)
{
	const struct source *source = viewer->view->source;
	const char *event = measure_event(&viewer->measure, source);
	struct question whole = viewer_whole(viewer);

	*baseline = (struct baseline){ string_copy(source->name), .event = event ? string_copy(event) : NULL };
	answer_flame(viewer, &whole, &baseline->flame);
	answer_inverted(viewer, &whole, &baseline->inverted);
}

void baseline_deinit(struct baseline *baseline)
{
	free(baseline->name);
	free(baseline->event);
	buffer_deinit(&baseline->flame);
	buffer_deinit(&baseline->inverted);
}

static void append_text(struct buffer *out, const char *key, const char *text)
{
	json_separate(out);
	buffer_printf(out, "\"%s\":", key);
	text_append_json(out, text ?: "");
}

void answer_recording(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct source *source = viewer->view->source;
	const struct baseline *baseline = viewer->baseline;

	(void)question;
	buffer_printf(out, "{\"duration\":%" PRIu64 ",\"complete\":%s", viewer->end - viewer->begin,
		      source->summary.complete ? "true" : "false");
	append_text(out, "name", source->name);
	append_text(out, "event", measure_event(&viewer->measure, source));
	buffer_text(out, ",\"threads\":[");
	for (uint32_t number = 0; number < viewer->overview.threads.count; number++) {
		const struct task *task = catalog_task(source->catalog, number);
		uint32_t lanes = viewer->overview.threads.items[number].lanes;

		if (!lanes)
			continue;
		json_separate(out);
		buffer_printf(out, "{\"task\":%" PRIu32 ",\"tid\":%" PRId32 ",\"lanes\":%" PRIu32, number, task->tid,
			      lanes);
		append_text(out, "name", task->name);
		buffer_text(out, "}");
	}
	buffer_text(out, "]");
	if (baseline) {
		buffer_text(out, ",\"baseline\":{");
		append_text(out, "name", baseline->name);
		buffer_printf(out, ",\"flame\":%.*s,\"inverted\":%.*s}", (int)baseline->flame.size,
			      baseline->flame.bytes, (int)baseline->inverted.size, baseline->inverted.bytes);
	}
	buffer_text(out, "}");
}

void answer_timeline(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct stretch stretch = question->stretch;
	uint64_t grain = (stretch.to - stretch.from) / MAX(MIN(question->width, WIDTH_LIMIT), 1);
	span_list spans = overview_draw(&viewer->overview, stretch, MAX(grain, 1));
	struct map functions = { 0 };

	buffer_text(out, "{\"spans\":[");
	array_for_each(span, &spans) {
		uint64_t fields[] = { span->task,
				      span->lane,
				      viewer_elapsed(viewer, span->begin),
				      viewer_elapsed(viewer, span->end),
				      span->subject,
				      span->count };

		json_separate(out);
		for (size_t i = 0; i < COUNT_OF(fields); i++) {
			buffer_u8(out, i ? ',' : '[');
			buffer_decimal(out, fields[i]);
		}
		buffer_u8(out, ']');
		if (span->lane >= LANE_CALLS)
			map_put(&functions, span->subject, true);
	}
	buffer_text(out, "],\"names\":{");
	map_for_each(entry, &functions) {
		json_separate(out);
		buffer_printf(out, "\"%" PRIu64 "\":{%s}", entry->key,
			      label_of(viewer->view->labels, (uint32_t)entry->key)->json);
	}
	buffer_text(out, "}}");
	map_deinit(&functions);
	array_deinit(&spans);
}

/* A recording can name any path, so only ordinary files that really lie in the allowed folder are read. */
static bool read_allowed(const char *folder, const char *path, struct buffer *text)
{
	AUTO_FREE char *real = folder ? realpath(path, NULL) : NULL;
	struct stat status;

	return real && text_starts_with(real, folder) && (real[strlen(folder)] == '/' || text_equal(folder, "/")) &&
	       stat(real, &status) == 0 && S_ISREG(status.st_mode) && file_read_up_to(real, SOURCE_SIZE_LIMIT, text);
}

void answer_source(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct catalog *catalog = viewer->view->source->catalog;
	struct location location = { 0 };
	AUTO_BUFFER(text);

	if (question->function && question->function < catalog->function_count)
		location = catalog_location_of(catalog, (uint32_t)question->function);

	uint64_t first = MAX(location.line, LINES_BEFORE + 1) - LINES_BEFORE;
	buffer_printf(out, "{\"line\":%" PRIu32 ",\"first\":%" PRIu64, location.line, first);
	append_text(out, "file", location.file);
	buffer_text(out, ",\"lines\":[");
	if (location.file && read_allowed(viewer->source_folder, location.file, &text)) {
		char *rest = buffer_terminated(&text);

		for (uint64_t number = 1; rest && *rest && number <= (uint64_t)location.line + LINES_AFTER; number++) {
			char *line = strsep(&rest, "\n");

			line[strcspn(line, "\r")] = '\0';
			if (number >= first) {
				json_separate(out);
				text_append_json(out, line);
			}
		}
	}
	buffer_text(out, "]}");
}
