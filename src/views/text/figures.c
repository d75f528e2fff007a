#include "views/text/figures.h"

#include <inttypes.h>

#include "views/text/columns.h"

void share_append(struct buffer *out, uint64_t part, uint64_t whole, int width)
{
	buffer_printf(out, "%*.2f%%", width - 1, whole ? 100 * (double)part / (double)whole : 0);
}

void location_append_bracketed(struct buffer *out, const struct location *location)
{
	if (!location->file)
		return;
	buffer_text(out, " [");
	name_append(out, location_path(*location));
	buffer_printf(out, ":%" PRIu32 "]", location->line);
}
