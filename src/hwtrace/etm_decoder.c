#include "base/library.h"

#if __has_include(<opencsd/c_api/opencsd_c_api.h>)
#include "hwtrace/etm_decoder.h"

#include <pthread.h>
#include <sys/param.h>

#include "base/memory.h"

#if !defined(__has_feature)
#elif __has_feature(address_sanitizer)
#include <sanitizer/lsan_interface.h>
#define MAY_LEAK(call) (__lsan_disable(), (call), __lsan_enable())
#endif
#ifndef MAY_LEAK
#define MAY_LEAK(call) (call)
#endif

#define FUNCTIONS(each)                                                                                        \
	each(ocsd_create_dcd_tree) each(ocsd_destroy_dcd_tree) each(ocsd_dt_create_decoder)                    \
		each(ocsd_dt_set_gen_elem_outfn) each(ocsd_dt_add_callback_mem_acc) each(ocsd_def_errlog_init) \
			each(ocsd_dt_attach_packet_callback) each(ocsd_dt_process_data) each(ocsd_pkt_str)

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} api;

/*
 * OpenCSD's trees share three things with no lock: the lists that they are in, the buffer in which a packet's numbers
 * are spelled, and a log of errors. This guards the first two, and the log is turned off.
 */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

struct error *etm_decoder_load_library(void)
{
	static const struct library_symbol symbols[] = { FUNCTIONS(LIBRARY_SYMBOL) };

	TRY(library_load("libopencsd_c_api.so.1", "libopencsd1", symbols, COUNT_OF(symbols)));
	api.ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, false);
	return NULL;
}

/* Unformatted trace does not say which unit made it, and is that of its CPU. Where IDs repeat, that one wins. */
const struct etm_unit *etm_units_find(const struct etm_units *units, unsigned source, int32_t cpu)
{
	const struct etm_unit *found = NULL;

	for (const struct etm_unit *unit = units->all; unit < units->all + units->count; unit++)
		if ((source == SOURCE_UNFORMATTED || source == unit->words[TRCTRACEIDR] % SOURCE_IDS) &&
		    (!found || unit->cpu == cpu))
			found = unit;
	return found;
}

int32_t etm_unit_thread(const struct etm_unit *unit, const ocsd_pe_context *context)
{
	const uint32_t in_vmid = CONFIG_VMID | CONFIG_VMID_IS_CONTEXT;

	if ((unit->words[TRCCONFIGR] & in_vmid) == in_vmid)
		return context->vmid_valid ? (int32_t)context->vmid : -1;
	return context->ctxt_id_valid ? (int32_t)context->context_id : -1;
}

static struct etm_decoder *decoder_of(const void *context)
{
	return (struct etm_decoder *)(uintptr_t)context;
}

static ocsd_datapath_resp_t pass_element(const void *context, const ocsd_trc_index_t index, const uint8_t id,
					 const ocsd_generic_trace_elem *element)
{
	struct etm_decoder *decoder = decoder_of(context);

	(void)id;
	decoder->listener->take_element(decoder, index, element);
	return OCSD_RESP_CONT;
}

static uint32_t fetch_code(const void *context, const ocsd_vaddr_t address, const ocsd_mem_space_acc_t space,
			   const uint32_t wanted, uint8_t *bytes)
{
	struct etm_decoder *decoder = decoder_of(context);

	(void)space;
	return decoder->listener->read_code ? decoder->listener->read_code(decoder, address, wanted, bytes) : 0;
}

/* OpenCSD describes a packet as "NAME : what it is; its fields". */
static void list_packet(struct etm_decoder *decoder, uint64_t offset, const ocsd_etmv4_i_pkt *packet)
{
	char text[512] = "unknown";

	pthread_mutex_lock(&library_lock);
	api.ocsd_pkt_str(OCSD_PROTOCOL_ETMV4I, packet, text, sizeof(text));
	pthread_mutex_unlock(&library_lock);

	char *detail = text + strcspn(text, " ");
	if (*detail)
		*detail++ = '\0';
	decoder->listener->take_packet(decoder, offset, text, detail + strspn(detail, " :"));
}

static bool is_address(ocsd_etmv4_i_pkt_type type)
{
	return (type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && type <= ETM4_PKT_I_ADDR_CTXT_L_64IS1) ||
	       (type >= ETM4_PKT_I_ADDR_MATCH && type <= ETM4_PKT_I_ADDR_L_64IS1);
}

/*
 * OpenCSD 1.3 reads freed memory when a packet lacks the address that must follow it, and when a misprediction follows
 * an address. Only a unit that traces speculatively sends mispredictions, but damage can look like one.
 */
static bool is_harmful(struct etm_decoder *decoder, const ocsd_etmv4_i_pkt *packet)
{
	ocsd_etmv4_i_pkt_type type = packet->type;
	bool is_in_the_way = decoder->awaits_address && !is_address(type) && type != ETM4_PKT_I_OVERFLOW;

	if (is_in_the_way && type == ETM4_PKT_I_CTXT)
		return false;
	decoder->awaits_address = !is_in_the_way &&
				  (type == ETM4_PKT_I_EXCEPT || (type == ETM4_PKT_I_Q && !packet->Q_pkt.addr_present));
	return is_in_the_way || (type >= ETM4_PKT_I_CANCEL_F1_MISPRED && type <= ETM4_PKT_I_CANCEL_F3);
}

/* Sees each packet before it is decoded, and makes a harmful one a bad one. */
static void inspect_packet(const void *context, const ocsd_datapath_op_t operation, const ocsd_trc_index_t index,
			   const void *inspected, const uint32_t size, const uint8_t *bytes)
{
	struct etm_decoder *decoder = decoder_of(context);
	ocsd_etmv4_i_pkt *packet = (ocsd_etmv4_i_pkt *)(uintptr_t)inspected;

	(void)size, (void)bytes;
	if (operation != OCSD_OP_DATA) {
		decoder->awaits_address = false;
		return;
	}
	if (decoder->listener->take_packet)
		list_packet(decoder, index, packet);
	if (is_harmful(decoder, packet))
		packet->type = ETM4_PKT_I_RESERVED;
}

static bool fill_tree(struct etm_decoder *decoder)
{
	const uint32_t *words = decoder->unit->words;
	ocsd_etmv4_cfg config = { words[TRCIDR0],
				  words[TRCIDR1],
				  words[TRCIDR2],
				  words[TRCIDR8],
				  .reg_configr = words[TRCCONFIGR],
				  .reg_traceidr = words[TRCTRACEIDR] % SOURCE_IDS,
				  .arch_ver = decoder->unit->is_ete || (words[TRCIDR1] >> 4 & 15) >= 4 ? ARCH_AA64 :
													 ARCH_V8,
				  .core_prof = profile_CortexA };
	unsigned char handle;

	/* The C interface does not show ETE's packets, but ETMv4's decoder reads them if it is told ETE's version. */
	if (decoder->unit->is_ete)
		config.reg_idr1 = (config.reg_idr1 & ~0xff0U) | ETE_ARCH_VERSION << 8 |
				  (words[TRCDEVARCH] >> 16 & 15) << 4;
	if (api.ocsd_dt_create_decoder(decoder->tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_FULL_DECODER, &config,
				       &handle))
		return false;
	api.ocsd_dt_attach_packet_callback(decoder->tree, handle, OCSD_C_API_CB_PKT_MON,
					   (void *)(uintptr_t)inspect_packet, decoder);
	/* OpenCSD 1.3 never frees the 32 bytes that it wraps this callback in. */
	MAY_LEAK(api.ocsd_dt_set_gen_elem_outfn(decoder->tree, pass_element, decoder));
	api.ocsd_dt_add_callback_mem_acc(decoder->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, fetch_code, decoder);
	return true;
}

bool etm_decoder_init(struct etm_decoder *decoder, const struct etm_unit *unit, const struct etm_listener *listener)
{
	pthread_mutex_lock(&library_lock);
	*decoder = (struct etm_decoder){ unit, listener, .tree = api.ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0) };
	bool is_ready = decoder->tree && fill_tree(decoder);
	pthread_mutex_unlock(&library_lock);

	if (!is_ready)
		etm_decoder_deinit(decoder);
	return is_ready;
}

void etm_decoder_deinit(struct etm_decoder *decoder)
{
	pthread_mutex_lock(&library_lock);
	if (decoder->tree)
		api.ocsd_destroy_dcd_tree(decoder->tree);
	pthread_mutex_unlock(&library_lock);
	*decoder = (struct etm_decoder){ 0 };
}

void etm_decoder_feed(struct etm_decoder *decoder, struct cursor in)
{
	static const ocsd_generic_trace_elem failure = { OCSD_GEN_TRC_ELEM_NO_SYNC,
							 .unsync_eot_info = UNSYNC_BAD_PACKET };

	while (cursor_left(&in)) {
		uint32_t used = 0;
		ocsd_datapath_resp_t response = api.ocsd_dt_process_data(decoder->tree, OCSD_OP_DATA,
									 (ocsd_trc_index_t)cursor_offset(&in),
									 (uint32_t)cursor_left(&in), in.at, &used);

		if (OCSD_DATA_RESP_IS_FATAL(response)) {
			decoder->listener->take_element(decoder, cursor_offset(&in) + MAX(used, 1) - 1, &failure);
			api.ocsd_dt_process_data(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
		}
		cursor_bytes(&in, MAX(used, 1));
	}
}

void etm_decoder_finish(struct etm_decoder *decoder)
{
	api.ocsd_dt_process_data(decoder->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	api.ocsd_dt_process_data(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
}
#endif
