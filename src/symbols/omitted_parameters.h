/*
 * Without optimisation, clang often leaves an object that is passed by value and never used out of a function's DWARF.
 * That would misplace every argument after it. The function's mangled name still has it.
 */
#pragma once

#include "base/arena.h"
#include "symbols/data_type.h"

/* Inserts those that are missing after the first `artificial`, such as `this`. Their names go in `names`. */
void omitted_parameters_restore(struct signature *signature, size_t artificial, const char *symbol,
				struct arena *names);
