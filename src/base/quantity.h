/* Numbers as options spell them. Each parser takes the whole of `text`, and its error shows that text. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Decimal, from `least` to `most`. */
struct error *quantity_parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count) MUST_CHECK;
/* "128k", "1.5M", "1G"; bytes with no unit. */
struct error *quantity_parse_size(const char *text, uint64_t *bytes) MUST_CHECK;
/* "5us", "1.5ms", "2sec", "1min"; nanoseconds with no unit. */
struct error *quantity_parse_duration(const char *text, uint64_t *nanoseconds) MUST_CHECK;
/* Seconds, as `replay -f time` shows them: "502716.387320101". */
struct error *quantity_parse_timestamp(const char *text, uint64_t *nanoseconds) MUST_CHECK;
/* "5%", "0.5%". The sign is needed, as a bare number could be meant as a fraction. */
struct error *quantity_parse_percentage(const char *text, double *percent) MUST_CHECK;
