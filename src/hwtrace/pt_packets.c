#include "hwtrace/decoder.h"

#if __has_include(<intel-pt.h>)
#include "hwtrace/pt_packets.h"

#include <inttypes.h>

#include "base/library.h"

#define FUNCTIONS(each) each(pt_pkt_alloc_decoder) each(pt_pkt_free_decoder) each(pt_pkt_sync_set) each(pt_pkt_next)

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} api;

struct error *pt_packets_load_library(void)
{
	static const struct library_symbol symbols[] = { FUNCTIONS(LIBRARY_SYMBOL) };

	return library_load("libipt.so.2", "libipt2", symbols, COUNT_OF(symbols));
}

void pt_packets_init(struct pt_packets *packets, const struct pt_settings *settings, const struct tick_rate *rate,
		     struct cursor bytes, uint64_t reference)
{
	struct pt_config config;

	pt_config_init(&config);
	config.begin = (uint8_t *)(uintptr_t)bytes.start;
	config.end = (uint8_t *)(uintptr_t)bytes.end;
	*packets = (struct pt_packets){ settings, rate, api.pt_pkt_alloc_decoder(&config), bytes,
					.reference = reference };
}

void pt_packets_deinit(struct pt_packets *packets)
{
	api.pt_pkt_free_decoder(packets->decoder);
}

/* The packet before it may end in the same two bytes, so it is the last sixteen of a longer run. */
size_t pt_find_psb(const uint8_t *bytes, size_t size)
{
	const uint8_t *found = memmem(bytes, size, "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202", PSB_SIZE);

	if (!found)
		return SIZE_MAX;
	while (bytes + size - found >= PSB_SIZE + 2 && memcmp(found + PSB_SIZE, found, 2) == 0)
		found += 2;
	return (size_t)(found - bytes);
}

bool pt_packets_sync(struct pt_packets *packets, uint64_t offset)
{
	size_t size = cursor_left(&packets->bytes);
	size_t distance = offset < size ? pt_find_psb(packets->bytes.start + offset, size - offset) : SIZE_MAX;

	if (distance == SIZE_MAX)
		return false;
	packets->next_offset = offset + distance;
	return api.pt_pkt_sync_set(packets->decoder, packets->next_offset) == 0;
}

static void take_ip(struct pt_packets *packets, const struct pt_packet_ip *ip)
{
	static const uint64_t kept_bits[8] = {
		[pt_ipc_update_16] = UINT64_MAX << 16,
		[pt_ipc_update_32] = UINT64_MAX << 32,
		[pt_ipc_update_48] = UINT64_MAX << 48,
	};

	if (ip->ipc == pt_ipc_suppressed)
		packets->ip = 0;
	else if (ip->ipc == pt_ipc_sext_48)
		packets->ip = packets->last_ip = (uint64_t)((int64_t)(ip->ip << 16) >> 16);
	else
		packets->ip = packets->last_ip = (packets->last_ip & kept_bits[ip->ipc]) | ip->ip;
}

static uint64_t ticks_now(const struct pt_packets *packets)
{
	return packets->ticks +
	       (packets->bus_ratio ? packets->cycles * packets->settings->nominal_ratio / packets->bus_ratio : 0);
}

static void set_ticks(struct pt_packets *packets, uint64_t ticks)
{
	packets->ticks = ticks;
	packets->cycles = 0;
	packets->time = ticks_to_time(packets->rate, ticks);
}

/* The packet has 56 bits. The rest are those that bring it nearest to the reference. */
static void take_tsc(struct pt_packets *packets, uint64_t low_bits)
{
	uint64_t distance = (uint64_t)((int64_t)((low_bits - packets->reference) << 8) >> 8);

	set_ticks(packets, packets->reference ? packets->reference + distance : low_bits);
	packets->crystal_mask = 0;
}

/* It ties the crystal's lowest sixteen bits to the TSC packet before it. */
static void take_tma(struct pt_packets *packets, const struct pt_packet_tma *tma)
{
	packets->crystal_ticks = packets->ticks - tma->fc;
	packets->crystal_count = 0;
	packets->crystal = tma->ctc;
	packets->crystal_mask = ((UINT64_C(0x100) << packets->settings->mtc_shift) - 1) & UINT16_MAX;
}

static void take_mtc(struct pt_packets *packets, uint64_t bits)
{
	const struct pt_settings *settings = packets->settings;
	uint64_t crystal = bits << settings->mtc_shift;

	if (!packets->crystal_mask || !settings->tsc_per_crystal[1] || !packets->ticks)
		return;
	packets->crystal_count += (crystal - packets->crystal) & packets->crystal_mask;
	packets->crystal = crystal;
	packets->crystal_mask = (UINT64_C(0x100) << settings->mtc_shift) - 1;
	set_ticks(packets, packets->crystal_ticks + packets->crystal_count * settings->tsc_per_crystal[0] /
							    settings->tsc_per_crystal[1]);
}

static void take_timing(struct pt_packets *packets, const struct pt_packet *packet)
{
	if (packet->type == ppt_tsc) {
		take_tsc(packets, packet->payload.tsc.tsc);
	} else if (packet->type == ppt_tma) {
		take_tma(packets, &packet->payload.tma);
	} else if (packet->type == ppt_mtc) {
		take_mtc(packets, packet->payload.mtc.ctc);
	} else if (packet->type == ppt_cbr) {
		packets->ticks = ticks_now(packets);
		packets->cycles = 0;
		packets->bus_ratio = packet->payload.cbr.ratio;
	} else if (packets->ticks) {
		packets->cycles += packet->payload.cyc.value;
		packets->time = ticks_to_time(packets->rate, ticks_now(packets));
	}
}

int pt_packets_next(struct pt_packets *packets)
{
	struct pt_packet *packet = &packets->packet;

	packets->offset = packets->next_offset;

	int size = api.pt_pkt_next(packets->decoder, packet, sizeof(*packet));
	if (size < 0)
		return size;
	packets->next_offset += (unsigned)size;
	if (packet->type >= ppt_fup && packet->type <= ppt_tip_pgd)
		take_ip(packets, &packet->payload.ip);
	else if (packet->type >= ppt_cbr && packet->type <= ppt_cyc)
		take_timing(packets, packet);
	else if (packet->type == ppt_psb || packet->type == ppt_ovf)
		packets->last_ip = 0;
	return 0;
}

static const char *name_of(const struct pt_packet *packet)
{
	static const char *const names[] = {
		[ppt_pad] = "PAD",	  [ppt_psb] = "PSB",	     [ppt_psbend] = "PSBEND",	[ppt_fup] = "FUP",
		[ppt_tip] = "TIP",	  [ppt_tip_pge] = "TIP.PGE", [ppt_tip_pgd] = "TIP.PGD", [ppt_tnt_8] = "TNT",
		[ppt_tnt_64] = "TNT",	  [ppt_pip] = "PIP",	     [ppt_vmcs] = "VMCS",	[ppt_cbr] = "CBR",
		[ppt_tsc] = "TSC",	  [ppt_tma] = "TMA",	     [ppt_mtc] = "MTC",		[ppt_cyc] = "CYC",
		[ppt_stop] = "TraceSTOP", [ppt_ovf] = "OVF",	     [ppt_mnt] = "MNT",		[ppt_exstop] = "EXSTOP",
		[ppt_mwait] = "MWAIT",	  [ppt_pwre] = "PWRE",	     [ppt_pwrx] = "PWRX",	[ppt_ptw] = "PTWRITE",
	};

	if (packet->type == ppt_mode)
		return packet->payload.mode.leaf == pt_mol_tsx ? "MODE.TSX" : "MODE.Exec";
	return (packet->type < COUNT_OF(names) ? names[packet->type] : NULL) ?: "unknown";
}

static void describe(const struct pt_packets *packets, struct buffer *out)
{
	const struct pt_packet *packet = &packets->packet;
	const __auto_type payload = &packet->payload;
	const struct pt_packet_mode *mode = &payload->mode;

	if (packet->type == ppt_tnt_8 || packet->type == ppt_tnt_64)
		for (unsigned bit = payload->tnt.bit_size; bit--;)
			buffer_u8(out, payload->tnt.payload >> bit & 1 ? 'T' : 'N');
	else if (packet->type >= ppt_fup && packet->type <= ppt_tip_pgd && packets->ip)
		buffer_printf(out, "%#" PRIx64, packets->ip);
	else if (packet->type == ppt_mode && mode->leaf == pt_mol_tsx)
		buffer_printf(out, "TXAbort:%d InTX:%d", mode->bits.tsx.abrt, mode->bits.tsx.intx);
	else if (packet->type == ppt_mode)
		buffer_text(out, mode->bits.exec.csl ? "64" : mode->bits.exec.csd ? "32" : "16");
	else if (packet->type == ppt_tma)
		buffer_printf(out, "CTC %#x FC %#x", payload->tma.ctc, payload->tma.fc);
	else if (packet->type == ppt_mtc || packet->type == ppt_cbr)
		buffer_printf(out, "%#x", packet->type == ppt_mtc ? payload->mtc.ctc : payload->cbr.ratio);
	else if (packet->type == ppt_tsc || packet->type == ppt_cyc || packet->type == ppt_pip ||
		 packet->type == ppt_vmcs || packet->type == ppt_mnt || packet->type == ppt_ptw)
		buffer_printf(out, "%#" PRIx64, payload->tsc.tsc); /* each begins with its one number */
}

void pt_packets_list(struct pt_packets *packets, uint64_t end, struct flow *flow)
{
	bool is_synced = pt_packets_sync(packets, 0), is_padding = false;
	AUTO_BUFFER(detail);

	while (is_synced && packets->next_offset < end) {
		if (pt_packets_next(packets)) {
			flow_packet(flow, packets->offset, "Bad packet!", "");
			is_synced = pt_packets_sync(packets, packets->offset + 1);
			continue;
		}
		if (flow->trace->has_times)
			flow->time = MAX(flow->time, packets->time);
		if (packets->packet.type == ppt_tip_pge)
			flow_locate(flow, -1, flow->cpu);
		detail.size = 0;
		describe(packets, &detail);
		if (!is_padding || packets->packet.type != ppt_pad)
			flow_packet(flow, packets->offset, name_of(&packets->packet), buffer_terminated(&detail));
		is_padding = packets->packet.type == ppt_pad;
	}
}
#endif
