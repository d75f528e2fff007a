/* Turns the ranges of instructions that OpenCSD finds in a chunk of CoreSight trace into steps. One for each worker. */
#pragma once

#include "hwtrace/etm_decoder.h"
#include "hwtrace/flow.h"

struct etm_walk *etm_walk_create(const struct etm_units *units, struct flow *flow);
void etm_walk_destroy(struct etm_walk *walk);

/* `bytes` are those of the flow's chunk. */
void etm_walk_run(struct etm_walk *walk, struct cursor bytes);
