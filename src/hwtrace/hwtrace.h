/* Adds what a perf.data's hardware trace says to its source, as further streams. */
#pragma once

#include "hwtrace/itrace.h"
#include "model/source.h"

/* Call it once the source's options are set. A source with no such trace stays as it is. */
struct error *hwtrace_attach(struct source *source, const struct itrace *itrace) MUST_CHECK;
