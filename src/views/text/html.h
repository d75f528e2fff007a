/* A text view as a web page, with the colours that it has on a terminal. */
#pragma once

#include "views/view.h"

enum page_format { PAGE_NORMAL, PAGE_HTML };

/* Calls `show` with the view, or for PAGE_HTML with one whose printer writes HTML to that of the view. */
void page_show(const struct view *view, enum page_format format,
	       void (*show)(const struct view *view, const void *options), const void *options);
