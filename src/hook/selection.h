/* Which functions and library calls the user wants traced. */
#pragma once

#include "base/array.h"
#include "filter/pattern.h"

/* A -P or a -U. The last one that matches a function decides. */
struct hook_rule {
	struct pattern pattern;
	const char *text;
	bool hooks, has_matched;
};

struct selection {
	ARRAY(struct hook_rule) rules;
	bool no_library_calls;
	bool nested_library_calls; /* those between libraries too */
	bool only_library_calls;
};

enum module_role { ROLE_EXECUTABLE, ROLE_OWN_LIBRARY, ROLE_SYSTEM_LIBRARY };

struct module_setting {
	const char *name;
	enum module_role role;
	bool program_is_instrumented; /* the executable was built with -pg or -finstrument-functions */
};

/* `text` must outlive the selection. */
struct error *selection_add_rule(struct selection *selection, const char *text, enum pattern_syntax syntax, bool hooks)
	MUST_CHECK;
void selection_deinit(struct selection *selection);

enum module_role module_role_of_library(const char *path);

/* False if no function of the module can be wanted, so that it need not be decoded. */
bool selection_reaches(const struct selection *selection, const struct module_setting *module);
bool selection_wants_function(struct selection *selection, const struct module_setting *module, const char *symbol,
			      bool is_instrumented);

bool selection_wants_imports(const struct selection *selection, const struct module_setting *module);
bool selection_wants_import(struct selection *selection, const char *symbol, const char *defining_module);
