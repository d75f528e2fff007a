/* Where the time or the samples went: a row for each function, module, line or thread, the largest first. */
#pragma once

#include "analysis/groups.h"
#include "analysis/measure.h"
#include "views/view.h"

enum report_format { REPORT_TEXT, REPORT_HTML, REPORT_JSON, REPORT_CSV };
enum report_average { AVERAGE_NONE, AVERAGE_TOTAL, AVERAGE_SELF };

/* What two recordings are sorted by. */
enum report_side { SIDE_DIFFERENCE, SIDE_BASE, SIDE_OTHER };

/* Zeroed, these are the defaults. */
struct report_options {
	enum report_format format;
	enum grouping grouping;
	enum report_average average;
	struct measure_request measure;
	const char *fields, *sort_keys; /* as the user wrote them, or NULL */
	bool shows_source;
	bool compensates; /* the source is a compensated one, and the report says so */

	struct diff_policy {
		bool is_signed; /* sorted by value, not by size */
		bool is_relative, shows_both;
		enum report_side sorted_by;
		bool has_limit;
		double limit; /* the percentage by which a row may grow */
	} diff;
};

struct error *report_print(const struct view *view, const struct report_options *options) MUST_CHECK;

/* To compare two recordings, which need not be open at once: begin with the base, and print with the other. */
struct report;
struct error *report_begin_diff(const struct view *base, const struct report_options *options, struct report **report)
	MUST_CHECK;
struct error *report_print_diff(const struct view *other, struct report *report) MUST_CHECK;
/* After printing: whether a row has grown beyond the limit. It tells of those that have. */
bool report_exceeds_limit(const struct report *report, struct notices *notices);
void report_destroy(struct report *report);
