/* Filters a sampled stack as if its frames were open calls. Thresholds of time do not apply: a sample has none. */
#pragma once

#include "filter/filter.h"
#include "model/event.h"

/*
 * False if the sample goes. Otherwise its payload, now in `room`, has the frames that stay: what ran in a frame that
 * went counts for the nearest caller that did not.
 */
bool filter_sample(struct filter *filter, struct event *sample, struct buffer *room);
