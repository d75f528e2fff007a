/* Decodes a trace's chunks on every core, and hands their steps to the synthesis in the order of time. */
#pragma once

#include "hwtrace/decoder.h"
#include "hwtrace/synthesis.h"

void decoding_run(const struct decoder *decoder, const void *settings, struct synthesis *synthesis);
