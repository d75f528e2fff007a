/* Which functions and library calls the user wants traced. */
#pragma once

#include "base/array.h"
#include "filter/filter.h"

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
	bool hooks_nothing;
	bool spares_all_returns; /* no return address is touched */
	const struct filter *filter; /* or NULL */
	bool filter_may_change; /* so any function may be needed later */
};

enum module_role { ROLE_EXECUTABLE, ROLE_OWN_LIBRARY, ROLE_SYSTEM_LIBRARY };

struct module_setting {
	const char *name;
	enum module_role role;
	bool program_is_instrumented; /* the executable was built with -pg or -finstrument-functions */
	bool has_wanted_probes;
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

/* Of a function or a library call that is wanted: whether the filters can make any use of it. */
bool selection_needs(const struct selection *selection, const struct candidate *function);
/* Whether the user wants its return address left alone. */
bool selection_spares_return(const struct selection *selection, const struct candidate *function);

bool selection_wants_imports(const struct selection *selection, const struct module_setting *module);
bool selection_wants_import(struct selection *selection, const char *symbol, const char *defining_module);
