/*
 * A first picture, before the recording has been read: each segment begins with the calls that are open, and those of
 * a few hundred segments are drawn as if they lasted until the next that is looked at.
 */
#pragma once

#include "views/web/sketch.h"
#include "views/web/window.h"

/* For the caller to free. */
span_list draft_draw(struct source *source, struct stretch stretch, uint64_t grain);
