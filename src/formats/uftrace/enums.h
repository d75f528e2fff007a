/* The enums that specs name, which uftrace stores as C: `enum colour {RED,GREEN=5,BLUE}`. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"

/* Adds every definition in `text`, which may be NULL. It is cut up, and must live as long as `memory`. */
void enums_read(struct map *enums, struct arena *memory, char *text);
/* Appends a member's name, or those of the flags that make up the number. False if there are none. */
bool enums_spell(const struct map *enums, const char *name, uint64_t number, struct buffer *out);
