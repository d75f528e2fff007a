/*
 * Which values of a call to record, in uftrace's words:
 *
 *     argN[/FORMAT[BITS]][%PLACE]    fpargN[/BITS][%PLACE]    retval[/FORMAT[BITS]]
 *
 * FORMAT is one of d i u x o c p s S f, or e:ENUM, or tBYTES[:NAME] for a struct. PLACE is a register, or stack+N.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "model/values.h"

enum { ARGUMENT_LIMIT = 100, SPEC_NAME_SIZE = 128, SPEC_REGISTER_SIZE = 8 };

enum spec_subject { SPEC_ARGUMENT, SPEC_FLOAT_ARGUMENT, SPEC_RETURN_VALUE };

/* It owns nothing, so it is copied by assignment. */
struct value_spec {
	enum spec_subject subject;
	unsigned index; /* from 1; 0 for the return value */
	enum value_type type;
	bool has_format;
	unsigned size; /* in bytes: 10 for a long double, anything for a struct, 8 where none was given (1 for `c`) */
	unsigned stack_slot; /* from 1, or 0 */
	char register_name[SPEC_REGISTER_SIZE]; /* in lower case, or empty; of a struct's registers, the first */
	char type_name[SPEC_NAME_SIZE]; /* of an enum or a struct, or empty */
};

typedef ARRAY(struct value_spec) value_specs;

/* Whether an action of a trigger is meant as a spec: it starts with arg, fparg or retval. */
bool value_spec_is_meant(const char *text);
/* Parses one spec. Whether this machine has such a register is not checked here. */
struct error *value_spec_parse(struct value_spec *spec, const char *text) MUST_CHECK;
/* Appends a spec, unless an earlier one names the same value: then it takes that one's place, as in uftrace. */
void value_specs_add(value_specs *specs, const struct value_spec *spec);

/* What a `read=` action reads on entry and exit. */
enum reading { READ_STATM, READ_PAGE_FAULTS, READ_CYCLES, READ_CACHE, READ_BRANCHES, READINGS };

/* "proc/statm", "page-fault", ... */
const char *reading_name(enum reading reading);
struct error *reading_parse(enum reading *reading, const char *name) MUST_CHECK;
