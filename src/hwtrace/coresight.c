/* Arm CoreSight's ETMv4 and ETE, through OpenCSD, which yields the ranges of instructions between branches. */
#include "hwtrace/decoder.h"

#if __has_include(<opencsd/c_api/opencsd_c_api.h>)
#include <opencsd/c_api/opencsd_c_api.h>

#include "base/library.h"

#if !defined(__has_feature)
#elif __has_feature(address_sanitizer)
#include <sanitizer/lsan_interface.h>
#define MAY_LEAK(call) (__lsan_disable(), (call), __lsan_enable())
#endif
#ifndef MAY_LEAK
#define MAY_LEAK(call) (call)
#endif

#define FUNCTIONS(each)                                                                     \
	each(ocsd_create_dcd_tree) each(ocsd_destroy_dcd_tree) each(ocsd_dt_create_decoder) \
		each(ocsd_dt_set_gen_elem_outfn) each(ocsd_dt_add_callback_trcid_mem_acc)   \
			each(ocsd_dt_attach_packet_callback) each(ocsd_dt_process_data) each(ocsd_pkt_str)

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} api;

#define MAGIC_ETM4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

enum {
	TRACE_IDS = 128,
	UNIT_LIMIT = 1 << 14,
	FRAME_SIZE = OCSD_DFRMTR_FRAME_SIZE,
	EXCEPTION_CALL = 2,
	/* In TRCCONFIGR. */
	CONFIG_VMID = 1 << 7,
	CONFIG_TIMESTAMPS = 1 << 11,
	CONFIG_VMID_IS_CONTEXT = 1 << 15,
};

/* A unit's words in AUXTRACE_INFO, after its magic, its CPU and, from version 1 on, their number. */
enum unit_word { TRCCONFIGR, TRCTRACEIDR, TRCIDR0, TRCIDR1, TRCIDR2, TRCIDR8, TRCAUTHSTATUS, TRCDEVARCH, UNIT_WORDS };

/* The trace unit of one CPU. */
struct unit {
	int32_t cpu;
	bool is_ete;
	uint32_t words[UNIT_WORDS];
};

struct settings {
	size_t count;
	struct unit units[];
};

/* Where one unit's trace has got to. A sink that CPUs share holds several at once. */
struct channel {
	int32_t cpu, tid;
	bool has_thread_in_vmid;
	enum { CHANNEL_OFF, CHANNEL_ON, CHANNEL_ADRIFT } state;
	/* A branch whose target the next range will tell; STEP_RUN if there is none. */
	enum step_kind branch;
	uint64_t from;
	unsigned size;
	uint64_t next; /* the address after the last range */
};

struct session {
	struct flow *flow;
	dcd_tree_handle_t tree;
	struct channel channels[TRACE_IDS], *current;
	bool is_unformatted;
};

static struct error *read_unit(struct cursor *info, uint64_t version, struct unit *unit)
{
	uint64_t magic = cursor_u64(info);

	unit->cpu = (int32_t)cursor_u64(info);
	unit->is_ete = magic == MAGIC_ETE;

	uint64_t count = version ? cursor_u64(info) : TRCDEVARCH;
	struct cursor words = cursor_slice(info, MIN(count, UINT32_MAX) * sizeof(uint64_t));
	if (cursor_overran(info))
		return error_new("its description is cut short");
	if (magic != MAGIC_ETM4 && magic != MAGIC_ETE)
		return error_new("only ETMv4 and ETE can be decoded");
	for (size_t i = 0; i < UNIT_WORDS; i++)
		unit->words[i] = (uint32_t)cursor_u64(&words);
	return NULL;
}

/* Since Linux 6.4 the kernel picks the IDs, and tells them in records. */
static void read_trace_ids(const struct perfdata_file *file, struct settings *settings)
{
	array_for_each(note, &file->aux_notes) {
		struct cursor in = note->record.body;

		for (size_t i = 0; note->record.type == PERF_RECORD_AUX_OUTPUT_HW_ID && i < settings->count; i++)
			if (settings->units[i].cpu == note->stamp.cpu)
				settings->units[i].words[TRCTRACEIDR] = cursor_u64(&in) % TRACE_IDS;
	}
}

static struct error *configure(struct trace *trace, struct cursor info, void **out)
{
	static const struct library_symbol symbols[] = { FUNCTIONS(LIBRARY_SYMBOL) };
	uint64_t version = cursor_u64(&info), count = (uint32_t)cursor_u64(&info);

	trace->has_snapshots = cursor_u64(&info);
	if (cursor_overran(&info) || !count || count > UNIT_LIMIT)
		return error_new("its description is damaged");
	if (version > 2)
		return error_new("its description is of a later version than this tracelace knows");

	struct settings *settings = *out = memory_allocate(1, sizeof(*settings) + count * sizeof(struct unit));
	for (; settings->count < count; settings->count++)
		TRY(read_unit(&info, version, &settings->units[settings->count]));
	read_trace_ids(trace->file, settings);
	trace->has_times = settings->units[0].words[TRCCONFIGR] & CONFIG_TIMESTAMPS;
	return library_load("libopencsd_c_api.so.1", "libopencsd1", symbols, COUNT_OF(symbols));
}

static struct channel *tune_in(struct session *session, uint8_t id)
{
	struct channel *channel = &session->channels[session->is_unformatted ? 0 : id % TRACE_IDS];

	if (channel != session->current)
		flow_locate(session->flow, channel->tid, channel->cpu);
	return session->current = channel;
}

static uint32_t read_code(const void *context, const ocsd_vaddr_t address, const ocsd_mem_space_acc_t space,
			  const uint8_t id, const uint32_t wanted, uint8_t *bytes)
{
	struct session *session = (struct session *)(uintptr_t)context;

	(void)space;
	tune_in(session, id);

	const struct site *site = flow_site(session->flow, address);
	uint32_t size = MIN(wanted, site->code_size);
	if (size)
		memcpy(bytes, site->code, size);
	return size;
}

/* The processor has turned out to be at `address`. */
static void arrive(struct flow *flow, struct channel *channel, uint64_t address)
{
	bool is_jump = channel->branch == STEP_JUMP || channel->branch == STEP_CONDITIONAL;

	if (channel->state != CHANNEL_ON) {
		flow_branch(flow, channel->state == CHANNEL_OFF ? STEP_BEGIN : STEP_SYNC, 0, 0, address);
	} else if (channel->branch != STEP_RUN) {
		uint32_t function = flow_site(flow, channel->from)->function;

		if (!is_jump || flow->wants_branches || flow_site(flow, address)->function != function)
			flow_branch(flow, channel->branch, channel->from, channel->size, address);
	}
	channel->state = CHANNEL_ON;
	channel->branch = STEP_RUN;
	channel->from = channel->next = address;
	channel->size = 0;
}

static void stop(struct flow *flow, struct channel *channel)
{
	if (channel->state == CHANNEL_ON)
		flow_branch(flow, channel->branch == STEP_RUN ? STEP_INTERRUPT : channel->branch, channel->from,
			    channel->size, 0)
			->ends_trace = true;
	if (channel->state == CHANNEL_ON)
		channel->state = CHANNEL_OFF;
}

static void lose(struct flow *flow, struct channel *channel, enum gap_code code, uint64_t address)
{
	flow_gap(flow, code, address);
	channel->state = CHANNEL_ADRIFT;
}

static enum step_kind branch_of(const ocsd_generic_trace_elem *range)
{
	if (!range->last_instr_exec ||
	    (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT))
		return STEP_RUN;
	switch (range->last_i_subtype) {
	case OCSD_S_INSTR_BR_LINK:
		return STEP_CALL;
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		return STEP_RETURN;
	case OCSD_S_INSTR_V8_ERET:
		return STEP_SYSRET;
	default:
		return range->last_instr_cond ? STEP_CONDITIONAL : STEP_JUMP;
	}
}

static void take_range(struct flow *flow, struct channel *channel, const ocsd_generic_trace_elem *range)
{
	if (range->en_addr - range->st_addr > flow_site(flow, range->st_addr)->code_size) {
		lose(flow, channel, GAP_NO_CODE, range->st_addr);
		return;
	}
	arrive(flow, channel, range->st_addr);
	flow_run(flow, range->st_addr, range->num_instr_range,
		 range->isa == ocsd_isa_thumb2 ? SET_THUMB : SET_FOUR_BYTES);
	channel->branch = branch_of(range);
	channel->size = range->last_instr_sz;
	channel->from = range->en_addr - channel->size;
	channel->next = range->en_addr;
}

/* It names the address that it will return to, which is also where a branch just before it went. */
static void take_exception(struct flow *flow, struct channel *channel, const ocsd_generic_trace_elem *exception)
{
	if (channel->state == CHANNEL_ADRIFT)
		return;
	if (exception->exception_number == EXCEPTION_CALL && channel->state == CHANNEL_ON &&
	    channel->branch == STEP_RUN) {
		channel->branch = STEP_SYSCALL;
		return;
	}
	if (exception->excep_ret_addr)
		arrive(flow, channel, exception->en_addr);
	channel->branch = STEP_INTERRUPT;
}

static void take_context(struct flow *flow, struct channel *channel, const ocsd_pe_context *context)
{
	bool is_known = channel->has_thread_in_vmid ? context->vmid_valid : context->ctxt_id_valid;
	int32_t tid = (int32_t)(channel->has_thread_in_vmid ? context->vmid : context->context_id);

	if (!is_known || tid == channel->tid)
		return;
	if (tid != flow->thread.tid)
		stop(flow, channel);
	channel->tid = tid;
	flow_locate(flow, tid, channel->cpu);
}

static ocsd_datapath_resp_t take_element(const void *context, const ocsd_trc_index_t index, const uint8_t id,
					 const ocsd_generic_trace_elem *element)
{
	struct session *session = (struct session *)(uintptr_t)context;
	struct flow *flow = session->flow;
	ocsd_gen_trc_elem_t type = element->elem_type;

	(void)index;

	if (type == OCSD_GEN_TRC_ELEM_EO_TRACE || !itrace_wants_decoding(&flow->trace->itrace) ||
	    (type == OCSD_GEN_TRC_ELEM_NO_SYNC && element->unsync_eot_info <= UNSYNC_RESET_DECODER))
		return OCSD_RESP_CONT;

	struct channel *channel = tune_in(session, id);
	if (type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
		take_range(flow, channel, element);
	} else if (type == OCSD_GEN_TRC_ELEM_EXCEPTION) {
		take_exception(flow, channel, element);
	} else if (type == OCSD_GEN_TRC_ELEM_PE_CONTEXT) {
		take_context(flow, channel, &element->context);
	} else if (type == OCSD_GEN_TRC_ELEM_TIMESTAMP && flow->trace->has_times) {
		flow->time = element->timestamp;
	} else if (type == OCSD_GEN_TRC_ELEM_ADDR_NACC) {
		if (channel->state == CHANNEL_ON)
			arrive(flow, channel, element->st_addr);
		lose(flow, channel, GAP_NO_CODE, element->st_addr);
	} else if (type == OCSD_GEN_TRC_ELEM_NO_SYNC) {
		lose(flow, channel, element->unsync_eot_info == UNSYNC_BAD_PACKET ? GAP_BAD_PACKET : GAP_OVERFLOW,
		     channel->next);
	} else if (type == OCSD_GEN_TRC_ELEM_TRACE_ON) {
		stop(flow, channel);
	}
	return OCSD_RESP_CONT;
}

/* OpenCSD describes a packet as "NAME : what it is; its fields". */
static void list_packet(const void *context, const ocsd_datapath_op_t operation, const ocsd_trc_index_t index,
			const void *packet, const uint32_t size, const uint8_t *bytes)
{
	const struct session *session = context;
	char text[512] = "";

	(void)size, (void)bytes;
	if (operation != OCSD_OP_DATA || api.ocsd_pkt_str(OCSD_PROTOCOL_ETMV4I, packet, text, sizeof(text)))
		return;

	char *detail = text + strcspn(text, " ");
	if (*detail)
		*detail++ = '\0';
	flow_packet(session->flow, index, text, detail + strspn(detail, " :"));
}

static void add_unit(struct session *session, const struct unit *unit)
{
	const uint32_t *words = unit->words;
	uint32_t id = words[TRCTRACEIDR] % TRACE_IDS, in_vmid = CONFIG_VMID | CONFIG_VMID_IS_CONTEXT;
	ocsd_etmv4_cfg etm = { words[TRCIDR0],
			       words[TRCIDR1],
			       words[TRCIDR2],
			       words[TRCIDR8],
			       .reg_configr = words[TRCCONFIGR],
			       .reg_traceidr = id,
			       .arch_ver = (words[TRCIDR1] >> 4 & 15) >= 4 ? ARCH_AA64 : ARCH_V8,
			       .core_prof = profile_CortexA };
	ocsd_ete_cfg ete = { words[TRCIDR0],
			     words[TRCIDR1],
			     words[TRCIDR2],
			     words[TRCIDR8],
			     words[TRCDEVARCH],
			     words[TRCCONFIGR],
			     id,
			     ARCH_AA64,
			     profile_CortexA };
	bool is_ete = unit->is_ete;
	unsigned char handle;

	/* The C interface cannot show ETE's packets, but ETMv4's decoder reads them if it is told ETE's version. */
	if (is_ete && session->flow->trace->itrace.packets) {
		etm.reg_idr1 = (etm.reg_idr1 & ~0xff0U) | ETE_ARCH_VERSION << 8 | (words[TRCDEVARCH] >> 16 & 15) << 4;
		is_ete = false;
	}
	if (api.ocsd_dt_create_decoder(session->tree, is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
				       OCSD_CREATE_FLG_FULL_DECODER, is_ete ? (void *)&ete : &etm, &handle))
		return;
	session->channels[session->is_unformatted ? 0 : id] =
		(struct channel){ unit->cpu, -1, (words[TRCCONFIGR] & in_vmid) == in_vmid, .branch = STEP_RUN };
	if (session->flow->trace->itrace.packets)
		api.ocsd_dt_attach_packet_callback(session->tree, handle, OCSD_C_API_CB_PKT_MON,
						   (void *)(uintptr_t)list_packet, session);
}

/* Unformatted trace does not say which unit made it, and is that of the queue's CPU. Where IDs repeat, that one wins.
 */
static bool build_tree(struct session *session, const struct settings *settings)
{
	const struct unit *own = settings->units;

	session->tree = session->is_unformatted ?
				api.ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0) :
				api.ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED,
							 OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	if (!session->tree)
		return false;
	for (size_t i = 0; i < settings->count; i++)
		if (settings->units[i].cpu == session->flow->cpu)
			own = &settings->units[i];
	add_unit(session, own);
	for (size_t i = 0; !session->is_unformatted && i < settings->count; i++)
		if (settings->units[i].words[TRCTRACEIDR] % TRACE_IDS != own->words[TRCTRACEIDR] % TRACE_IDS)
			add_unit(session, &settings->units[i]);
	/* OpenCSD 1.3 never frees the 32 bytes that it wraps this callback in. */
	MAY_LEAK(api.ocsd_dt_set_gen_elem_outfn(session->tree, take_element, session));
	api.ocsd_dt_add_callback_trcid_mem_acc(session->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_code, session);
	return true;
}

/* After a reset, OpenCSD looks for the next synchronization packet. */
static void feed(struct session *session, struct cursor in)
{
	size_t unit = session->is_unformatted ? 1 : FRAME_SIZE;

	while (cursor_left(&in) >= unit) {
		uint32_t size = (uint32_t)(MIN(cursor_left(&in), 1 << 30) / unit * unit), used = 0;
		ocsd_datapath_resp_t response = api.ocsd_dt_process_data(session->tree, OCSD_OP_DATA,
									 (ocsd_trc_index_t)cursor_offset(&in), size,
									 in.at, &used);

		cursor_bytes(&in, roundup(MAX(used, 1), unit));
		if (OCSD_DATA_RESP_IS_FATAL(response)) {
			struct channel *channel = session->current ?: tune_in(session, 0);

			if (channel->state != CHANNEL_ADRIFT)
				lose(session->flow, channel, GAP_BAD_PACKET, channel->next);
			api.ocsd_dt_process_data(session->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
		}
	}
	api.ocsd_dt_process_data(session->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
}

static void decode(const void *settings, void **state, struct flow *flow, struct cursor bytes)
{
	struct session session = { .flow = flow, .is_unformatted = flow->chunk->span.is_unformatted };

	(void)state;
	for (size_t id = 0; id < TRACE_IDS; id++)
		session.channels[id] = (struct channel){ flow->cpu, -1, .branch = STEP_RUN };
	if (!build_tree(&session, settings)) {
		flow_gap(flow, GAP_LOST, 0);
		return;
	}
	feed(&session, bytes);
	api.ocsd_destroy_dcd_tree(session.tree);
	for (size_t id = 0; id < TRACE_IDS; id++)
		if (session.channels[id].state == CHANNEL_ON)
			stop(flow, tune_in(&session, (uint8_t)id));
}

/* All of OpenCSD's decoders write their errors to one place, with no lock. */
const struct decoder coresight_decoder = { .is_serial = true, .configure = configure, .decode = decode };
#else
const struct decoder coresight_decoder = { .missing_package = "libopencsd-dev" };
#endif
