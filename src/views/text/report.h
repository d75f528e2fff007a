/* Where the time went: a row for each function, module or thread, the longest first. */
#pragma once

#include "analysis/profile.h"
#include "views/view.h"

enum report_format { REPORT_TEXT, REPORT_JSON };

struct report_options {
	enum report_format format;
	enum grouping grouping;
};

void report_print(const struct view *view, const struct report_options *options);
