/* A report between adding up and printing. It holds nothing of a source, so it can outlive one. */
#pragma once

#include "views/report/fields.h"

enum { BASE, OTHER, RECORDINGS };

struct row {
	const char *name; /* of the function, module or thread */
	const char *module; /* a function's; else "" */
	struct location location; /* if it was asked for */
	int32_t pid;
	bool is_absence; /* time off the CPU, and no function */
	bool is_partial; /* some of its calls were not recorded */
	bool is_in[RECORDINGS];
	uint64_t values[RECORDINGS][FIELDS];
};

struct report {
	struct report_options options;
	struct report_columns fields;
	ARRAY(struct row) rows;
	struct arena strings;
	bool is_diff;
	struct origin {
		const char *name, *command_line;
		const char *event; /* NULL for calls */
		const char *other_events; /* those that have samples too, or "" */
		uint64_t samples, weight;
		struct losses losses;
	} origins[RECORDINGS];
};

/* Adds up a recording as BASE, and then perhaps another as OTHER. */
struct error *report_gather(struct report *report, const struct view *view, unsigned recording) MUST_CHECK;
void report_sort(struct report *report);

static inline long double row_difference(const struct row *row, enum report_field field)
{
	return (long double)row->values[OTHER][field] - (long double)row->values[BASE][field];
}

/* Whether the policy shows this field's difference in percent of the base. */
static inline bool report_is_relative(const struct report *report, enum report_field field)
{
	return report->options.diff.is_relative &&
	       (report_fields[field].unit == UNIT_TIME || report_fields[field].unit == UNIT_SHARE);
}

/* NAN unless both recordings have the row. */
long double row_percent_change(const struct row *row, enum report_field field);

/* Each appends to `text`, and prints it when it grows large. */
void report_write_text(const struct report *report, const struct view *view, struct buffer *text);
void report_write_json(const struct report *report, const struct view *view, struct buffer *text);
void report_write_csv(const struct report *report, const struct view *view, struct buffer *text);
