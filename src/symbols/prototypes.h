/* The functions of the C library and of the C++ runtime that programs call most, for when there is no DWARF. */
#pragma once

#include "symbols/data_type.h"

/* The caller frees the signature's parameters. */
bool prototypes_find(const char *symbol, struct signature *signature);
/* A type that the prototypes use, such as `size` or `open_flags`. */
bool prototypes_find_type(const char *name, struct data_type *type);
