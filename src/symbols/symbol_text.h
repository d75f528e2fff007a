/* Symbols as nm prints them, and as uftrace keeps them in .sym files. */
#pragma once

#include "symbols/symbol_table.h"

/* Adds the functions in the text of a .sym file, with names that point into it. False if it is of another build. */
bool symbol_table_add_text(struct symbol_table *table, char *text, const struct build_id *id);
/* "ADDRESS TYPE NAME", or since uftrace 0.14 "ADDRESS SIZE TYPE NAME". Returns the type, as nm gives it, or 0. */
char symbol_parse_line(char *line, struct symbol *symbol);
