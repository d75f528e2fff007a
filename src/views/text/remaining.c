#include "views/text/remaining.h"

#include <inttypes.h>

#include "base/map.h"
#include "views/listing.h"

#define HEADING                                                  \
	"\ntracelace stopped tracing with remaining functions\n" \
	"==================================================\n"

void remaining_print(const struct view *view, const open_calls *calls)
{
	struct catalog *catalog = view->source->catalog;
	CLEANUP(map_deinit) struct map replaced = { 0 };
	const struct open_call *last = NULL;
	AUTO_BUFFER(text);

	/* An exec never returns, so the calls that led to one were not cut short by the end of tracing. */
	for (uint32_t i = 1; i < catalog->task_count; i++)
		if (catalog_task_is_exec(catalog, i))
			map_put(&replaced, catalog_task(catalog, i)->parent, true);
	array_for_each(call, calls) {
		if (map_get(&replaced, call->task))
			continue;
		if (!last || last->task != call->task)
			buffer_printf(&text, "%stask: %" PRId32 "\n", last ? "\n" : HEADING,
				      catalog_task(catalog, call->task)->tid);
		buffer_printf(&text, "[%" PRIu32 "] %s\n", call->depth,
			      label_of(view->labels, call->function)->printable);
		last = call;
		if (text.size >= LISTING_TEXT_LIMIT && !view_print(view, &text))
			return;
	}
	buffer_text(&text, last ? "\n" : "");
	view_print(view, &text);
}
