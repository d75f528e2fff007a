/* Patterns that name functions: `NAME` or `NAME@MODULE`. */
#pragma once

#include <regex.h>
#include <stdbool.h>

#include "base/error.h"

enum pattern_syntax { PATTERN_REGEX, PATTERN_GLOB };

struct pattern {
	char *name;
	char *module; /* or NULL; it matches the start of a module's base name */
	enum pattern_syntax syntax;
	bool is_literal, matches_all;
	regex_t regex;
};

/* A name with no special character matches only itself. A regular expression matches anywhere in a name. */
struct error *pattern_init(struct pattern *pattern, const char *text, enum pattern_syntax syntax) MUST_CHECK;
/* A zeroed pattern is fine too, and a failed pattern_init() leaves one. */
void pattern_deinit(struct pattern *pattern);

bool pattern_matches_name(const struct pattern *pattern, const char *name);
bool pattern_matches_module(const struct pattern *pattern, const char *module);
/* A pattern may spell the function's symbol, or its name as that is shown. */
bool pattern_matches_function(const struct pattern *pattern, const char *symbol, const char *name, const char *module);
/* A name with no special character but dots matches whole parts of the path: a file, a folder, or several in a row. */
bool pattern_matches_path(const struct pattern *pattern, const char *path);
