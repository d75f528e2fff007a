/* Pieces that the text of reports and of graphs have in common. */
#pragma once

#include "base/buffer.h"
#include "model/catalog.h"

/* " 12.34%", right-aligned. */
void share_append(struct buffer *out, uint64_t part, uint64_t whole, int width);
/* " [src/main.c:12]", or nothing if it is not known. */
void location_append_bracketed(struct buffer *out, const struct location *location);
