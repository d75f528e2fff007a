/* Turns one task's events into chunks of calls. Enters and exits must nest, and times must not go back. */
#pragma once

#include "formats/native/writer.h"

struct encoder *encoder_create(struct writer *writer, uint32_t task);
/* Flushes first. */
void encoder_destroy(struct encoder *encoder);

struct event_sink *encoder_sink(struct encoder *encoder);
/* Writes the events that have been taken so far. */
void encoder_flush(struct encoder *encoder);
/* The same, but with no such events it still writes the calls that are open. */
void encoder_flush_with_stack(struct encoder *encoder);
