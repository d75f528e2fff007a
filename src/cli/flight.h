/* The options of `record --ring`. */
#pragma once

#include "cli/tracing.h"

/* They fill a struct flight_request. */
extern const struct option_group flight_options;

/* Fills in the defaults, and refuses what does not go together. `has_file` is whether -d names one. */
struct error *flight_settle(struct flight_request *request, enum pattern_syntax syntax, bool has_file) MUST_CHECK;
