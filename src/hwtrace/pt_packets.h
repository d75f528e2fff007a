/* Intel PT's packets, as libipt splits them, and the time that they tell (Intel SDM, volume 3, "Processor Trace"). */
#pragma once

#include <intel-pt.h>

#include "hwtrace/decoder.h"

enum { PSB_SIZE = 16 };

struct pt_settings {
	uint64_t mtc_shift; /* an MTC packet has the eight bits of the crystal's count from here on */
	uint64_t tsc_per_crystal[2]; /* a numerator and a denominator */
	uint64_t nominal_ratio; /* of the TSC to the bus clock */
};

struct pt_packets {
	const struct pt_settings *settings;
	const struct tick_rate *rate;
	struct pt_packet_decoder *decoder;
	struct cursor bytes;
	uint64_t offset, next_offset; /* of `packet`, and of the one after it */
	struct pt_packet packet;
	uint64_t ip; /* of the last packet that has one; 0 if it was suppressed */
	uint64_t time; /* 0 before the first TSC packet */

	uint64_t last_ip, reference;
	uint64_t ticks, cycles, bus_ratio; /* the cycles are those since `ticks` was true */
	uint64_t crystal_ticks, crystal_count, crystal, crystal_mask; /* the mask is 0 before a TMA packet */
};

struct error *pt_packets_load_library(void) MUST_CHECK;

/* `reference` is a TSC value from about the same time, or 0. */
void pt_packets_init(struct pt_packets *packets, const struct pt_settings *settings, const struct tick_rate *rate,
		     struct cursor bytes, uint64_t reference);
void pt_packets_deinit(struct pt_packets *packets);

/* Moves to the first PSB from `offset` on. False if there is none. */
bool pt_packets_sync(struct pt_packets *packets, uint64_t offset);
/* Returns 0, or libipt's error: -pte_eos at the end. */
int pt_packets_next(struct pt_packets *packets);
/* Adds an event for each packet that starts before `end`. */
void pt_packets_list(struct pt_packets *packets, uint64_t end, struct flow *flow);

/* The offset of the first PSB, or SIZE_MAX. */
size_t pt_find_psb(const uint8_t *bytes, size_t size);
