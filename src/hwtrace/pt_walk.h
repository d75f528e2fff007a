/* Follows Intel PT's packets through the code that ran. */
#pragma once

#include "hwtrace/pt_packets.h"

/* It has a cache of decoded blocks, of a fixed size. It goes to free(). */
struct pt_walk *pt_walk_create(void);
/* From the first PSB, to where the first PSB at or beyond `end` says that the processor was. */
void pt_walk_run(struct pt_walk *walk, struct pt_packets *packets, uint64_t end, struct flow *flow);
