/* Perfetto's own format: a stream of protobuf packets, in which each name and each stack is spelled out once. */
#pragma once

#include "views/view.h"

void perfetto_print(const struct view *view, bool shows_outside_events);
