/* Tests a call's recorded arguments against the conditions of `@if:`. */
#pragma once

#include "filter/filter.h"
#include "model/event.h"

/* Of the filter's conditions with these bits, those that hold. One whose argument was not recorded does not. */
uint32_t conditions_that_hold(const struct filter *filter, uint32_t bits, const struct event *enter);
