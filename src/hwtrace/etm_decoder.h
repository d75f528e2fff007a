/* OpenCSD's decoder for the trace of one ETMv4 or ETE. Each belongs to one thread, and any number may work at once. */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "hwtrace/coresight_frames.h"

/* A unit's words in AUXTRACE_INFO, after its magic, its CPU and, from version 1 on, their number. */
enum etm_word { TRCCONFIGR, TRCTRACEIDR, TRCIDR0, TRCIDR1, TRCIDR2, TRCIDR8, TRCAUTHSTATUS, TRCDEVARCH, ETM_WORDS };

/* In TRCCONFIGR. */
enum {
	CONFIG_CONTEXT_ID = 1 << 6,
	CONFIG_VMID = 1 << 7,
	CONFIG_TIMESTAMPS = 1 << 11,
	CONFIG_RETURN_STACK = 1 << 12,
	CONFIG_VMID_IS_CONTEXT = 1 << 15,
};

/* The trace unit of one CPU. */
struct etm_unit {
	int32_t cpu;
	bool is_ete;
	uint32_t words[ETM_WORDS];
};

struct etm_units {
	size_t count;
	struct etm_unit all[];
};

/* The unit behind a source in the trace of `cpu`, or NULL. */
const struct etm_unit *etm_units_find(const struct etm_units *units, unsigned source, int32_t cpu);
/* The thread that a context names, or -1. */
int32_t etm_unit_thread(const struct etm_unit *unit, const ocsd_pe_context *context);

struct etm_decoder;

/* Offsets are those of the packet's first byte in the cursor that was fed. */
struct etm_listener {
	void (*take_element)(struct etm_decoder *decoder, uint64_t offset, const ocsd_generic_trace_elem *element);
	/* Optional. Returns how many bytes it has copied. */
	uint32_t (*read_code)(struct etm_decoder *decoder, uint64_t address, uint32_t wanted, uint8_t *bytes);
	/* Optional. */
	void (*take_packet)(struct etm_decoder *decoder, uint64_t offset, const char *name, const char *detail);
};

/* Its owner embeds it, and must not move it. */
struct etm_decoder {
	const struct etm_unit *unit;
	const struct etm_listener *listener;
	dcd_tree_handle_t tree;
	bool awaits_address;
};

struct error *etm_decoder_load_library(void) MUST_CHECK;

/* False if OpenCSD refuses the unit; the decoder is then zeroed. Deinit does nothing to a zeroed one. */
bool etm_decoder_init(struct etm_decoder *decoder, const struct etm_unit *unit, const struct etm_listener *listener);
void etm_decoder_deinit(struct etm_decoder *decoder);

/* A bad packet is an element of OCSD_GEN_TRC_ELEM_NO_SYNC, after which it looks for the next sync point. */
void etm_decoder_feed(struct etm_decoder *decoder, struct cursor in);
/* Yields what it has held back, and starts afresh. */
void etm_decoder_finish(struct etm_decoder *decoder);
