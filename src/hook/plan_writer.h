/* Lays a finished rewrite out as wire/plan.h describes. */
#pragma once

#include "hook/machine.h"

/* Appends to the rewrite's area on the way. */
void plan_write(struct buffer *out, struct rewrite *rewrite, const struct code_map *map, struct wire_range image);
