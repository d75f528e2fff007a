/* What called what, as a tree: of each program, of one function with the ways that led to it, or of the threads. */
#pragma once

#include "analysis/measure.h"
#include "views/view.h"

enum graph_format { GRAPH_TEXT, GRAPH_HTML, GRAPH_JSON };

/* Zeroed, these are the defaults. */
struct graph_options {
	enum graph_format format;
	struct measure_request measure;
	const char *function, *fields; /* as the user wrote them, or NULL */
	bool of_threads, of_callers, shows_source;
};

struct error *graph_print(const struct view *view, const struct graph_options *options) MUST_CHECK;
