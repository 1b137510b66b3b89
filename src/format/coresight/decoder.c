#include "format/coresight/decoder.h"

#include "base/file.h"
#include "base/library.h"

#if HAVE_OPENCSD
#include <opencsd/c_api/opencsd_c_api.h>

#define FUNCTIONS(each)                                                                     \
	each(ocsd_create_dcd_tree) each(ocsd_destroy_dcd_tree) each(ocsd_dt_create_decoder) \
		each(ocsd_dt_set_gen_elem_outfn) each(ocsd_dt_add_callback_mem_acc)         \
			each(ocsd_dt_process_data)

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} opencsd;

enum {
	TRACE_IDS = 128,
	FRAME_BYTES = 16,
	READ_BYTES = 64 * 1024,
	EXCEPTION_INSTRUCTION_ABORT = 0x0b,
	EXCEPTION_DATA_ABORT = 0x0c,
	CONFIGURATION_VMID_IS_CONTEXT = 1 << 15,
};

struct decoded_unit {
	struct traced_core core;
	bool vmid_is_tid; /* A kernel at EL2 keeps the thread's id there. */
};

struct coresight_decoder {
	dcd_tree_handle_t tree;
	bool framed;
	struct coresight_flow *flow;
	struct error *error; /* From within OpenCSD's call. */
	ocsd_trc_index_t index;
	uint8_t only_id;
	struct decoded_unit units[TRACE_IDS];
};

struct error *coresight_decoder_check(void)
{
	return error_context(library_load("libopencsd_c_api.so.1", "libopencsd1",
					  FUNCTIONS(LIBRARY_NAME), &opencsd),
			     "cannot decode CoreSight trace");
}

static struct trace_step context_step(const struct decoded_unit *unit,
				      const ocsd_pe_context *context)
{
	uint32_t tid = unit->vmid_is_tid ? (context->vmid_valid ? context->vmid : 0)
					 : (context->ctxt_id_valid ? context->context_id : 0);
	/* A context that leaves the id out keeps the one before. */
	bool has_tid = unit->vmid_is_tid ? context->vmid_valid : context->ctxt_id_valid;

	return (struct trace_step){
		.type = STEP_CONTEXT,
		.mode = !context->el_valid		       ? MODE_UNKNOWN
			: context->exception_level == ocsd_EL0 ? MODE_USER
							       : MODE_KERNEL,
		.tid = !has_tid			 ? unit->core.tid
		       : tid && tid <= INT32_MAX ? (int32_t)tid
						 : NO_PID,
	};
}

static struct trace_step code_step(const ocsd_generic_trace_elem *element)
{
	ocsd_instr_subtype last =
		element->last_instr_exec ? element->last_i_subtype : OCSD_S_INSTR_NONE;

	return (struct trace_step){
		.type = STEP_CODE,
		.address = element->st_addr,
		.end = element->en_addr,
		.exit = last == OCSD_S_INSTR_BR_LINK ? EXIT_CALL
			: last == OCSD_S_INSTR_V8_RET || last == OCSD_S_INSTR_V7_IMPLIED_RET
				? EXIT_RETURN
				: EXIT_OTHER,
	};
}

/* False for an element that says nothing of where the core went. */
static bool step_of(const struct decoded_unit *unit, const ocsd_generic_trace_elem *element,
		    struct trace_step *step)
{
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		*step = context_step(unit, &element->context);
		return true;
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		*step = code_step(element);
		return true;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		*step = (struct trace_step){ .type = STEP_TARGET, .address = element->st_addr };
		return true;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		*step = (struct trace_step){ .type = STEP_EXCEPTION, .address = element->en_addr };
		if (element->exception_number == EXCEPTION_INSTRUCTION_ABORT)
			step->cause = CAUSE_INSTRUCTION_ABORT;
		else if (element->exception_number == EXCEPTION_DATA_ABORT)
			step->cause = CAUSE_DATA_ABORT;
		return true;
	case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
		*step = (struct trace_step){ .type = STEP_EXCEPTION_RETURN };
		return true;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		*step = (struct trace_step){ .type = element->trace_on_reason == TRACE_ON_OVERFLOW
							     ? STEP_LOSS
							     : STEP_PAUSE };
		return true;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		*step = (struct trace_step){ .type = STEP_LOSS };
		return element->unsync_eot_info == UNSYNC_OVERFLOW ||
		       element->unsync_eot_info == UNSYNC_BAD_PACKET;
	default:
		return false;
	}
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
				       const uint8_t id, const ocsd_generic_trace_elem *element)
{
	struct coresight_decoder *decoder = (struct coresight_decoder *)context;
	struct decoded_unit *unit =
		&decoder->units[(decoder->framed ? id : decoder->only_id) % TRACE_IDS];
	struct trace_step step;

	if (!decoder->error && step_of(unit, element, &step))
		decoder->error = coresight_flow_step(decoder->flow, &unit->core, &step);
	return OCSD_RESP_CONT;
}

static uint32_t read_image(const void *context, const ocsd_vaddr_t address,
			   const ocsd_mem_space_acc_t space, const uint32_t size, uint8_t *bytes)
{
	return coresight_image_read((struct coresight_image *)context, address, size, bytes);
}

static struct error *add_unit(struct coresight_decoder *decoder, const struct trace_unit *unit)
{
	const uint32_t *identity = unit->identity;
	uint32_t id = unit->trace_id % TRACE_IDS;
	ocsd_etmv4_cfg etm = { identity[0],    identity[1],	    identity[2],  identity[8],
			       identity[9],    identity[10],	    identity[11], identity[12],
			       identity[13],   unit->configuration, id,		  ARCH_AA64,
			       profile_CortexA };
	ocsd_ete_cfg ete = { identity[0], identity[1],	      identity[2],
			     identity[8], unit->architecture, unit->configuration,
			     id,	  ARCH_AA64,	      profile_CortexA };
	unsigned char assigned;
	ocsd_err_t status = opencsd.ocsd_dt_create_decoder(
		decoder->tree, unit->is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
		OCSD_CREATE_FLG_FULL_DECODER, unit->is_ete ? (void *)&ete : (void *)&etm,
		&assigned);

	if (status != OCSD_OK)
		return error_remedy(
			error_new("OpenCSD refuses the trace unit with id 0x%x (its error %d)", id,
				  (int)status),
			"each unit of a buffer needs its own TRCTRACEIDR, from 0x01 to 0x6f, and "
			"no data trace in TRCCONFIGR");
	decoder->only_id = (uint8_t)id;
	decoder->units[id] = (struct decoded_unit){
		.core = { .cpu = unit->cpu, .tid = NO_PID, .marks_returns = !unit->is_ete },
		.vmid_is_tid = unit->configuration & CONFIGURATION_VMID_IS_CONTEXT,
	};
	return NULL;
}

static struct error *build_tree(struct coresight_decoder *decoder, const struct trace_unit *units,
				size_t count, struct coresight_image *image)
{
	TRY(coresight_decoder_check());
	decoder->tree = opencsd.ocsd_create_dcd_tree(
		decoder->framed ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
		OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	if (!decoder->tree)
		return error_new("OpenCSD cannot make a decoder");
	for (size_t i = 0; i < count; i++)
		TRY(add_unit(decoder, &units[i]));
	if (opencsd.ocsd_dt_set_gen_elem_outfn(decoder->tree, on_element, decoder) != OCSD_OK ||
	    opencsd.ocsd_dt_add_callback_mem_acc(decoder->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
						 read_image, image) != OCSD_OK)
		return error_new("OpenCSD cannot connect its decoder");
	return NULL;
}

struct error *coresight_decoder_create(const struct trace_unit *units, size_t count, bool framed,
				       struct coresight_image *image, struct coresight_flow *flow,
				       struct coresight_decoder **created)
{
	struct coresight_decoder *decoder = NEW(struct coresight_decoder);

	decoder->framed = framed;
	decoder->flow = flow;

	struct error *error = build_tree(decoder, units, count, image);

	if (error)
		coresight_decoder_destroy(decoder);
	else
		*created = decoder;
	return error;
}

static struct error *take_error(struct coresight_decoder *decoder)
{
	struct error *error = decoder->error;

	decoder->error = NULL;
	return error;
}

static struct error *restart(struct coresight_decoder *decoder)
{
	opencsd.ocsd_dt_process_data(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
	decoder->index = 0;
	for (size_t id = 0; id < TRACE_IDS; id++) {
		decoder->units[id].core.mode = MODE_UNKNOWN;
		decoder->units[id].core.tid = NO_PID;
	}
	return take_error(decoder);
}

/* After bytes that make no sense, each unit is picked up again at its next synchronisation. */
static struct error *decode(struct coresight_decoder *decoder, const uint8_t *bytes, uint32_t size)
{
	for (uint32_t done = 0; done < size;) {
		uint32_t taken = 0;
		ocsd_datapath_resp_t response =
			opencsd.ocsd_dt_process_data(decoder->tree, OCSD_OP_DATA, decoder->index,
						     size - done, bytes + done, &taken);

		TRY(take_error(decoder));
		decoder->index += taken;
		done += taken;
		if (taken && OCSD_DATA_RESP_IS_CONT(response))
			continue;
		decoder->flow->counts.losses++;
		TRY(coresight_flow_abandon(decoder->flow));
		TRY(restart(decoder));
		done += !taken;
		if (decoder->framed)
			done += (FRAME_BYTES - done % FRAME_BYTES) % FRAME_BYTES;
	}
	return NULL;
}

struct error *coresight_decoder_read(struct coresight_decoder *decoder, const char *name, int fd,
				     uint64_t offset, uint64_t size)
{
	AUTO_FREE uint8_t *bytes = memory_resize(NULL, READ_BYTES, 1);

	if (decoder->framed)
		size -= size % FRAME_BYTES;
	for (uint64_t done = 0; done < size && !decoder->flow->trace->stop_requested;) {
		uint32_t step = (uint32_t)MIN(size - done, READ_BYTES);

		if (!file_read_at(fd, offset + done, bytes, step))
			return error_new("cannot read the trace in %s", name);
		TRY(decode(decoder, bytes, step));
		done += step;
	}
	return NULL;
}

struct error *coresight_decoder_break(struct coresight_decoder *decoder)
{
	opencsd.ocsd_dt_process_data(decoder->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	TRY(take_error(decoder));
	return restart(decoder);
}

void coresight_decoder_destroy(struct coresight_decoder *decoder)
{
	if (decoder && decoder->tree)
		opencsd.ocsd_destroy_dcd_tree(decoder->tree);
	free(decoder);
}
#else
struct error *coresight_decoder_check(void)
{
	return error_remedy(error_new("this build can't decode CoreSight trace"),
			    "install libopencsd-dev and build again");
}

struct error *coresight_decoder_create(const struct trace_unit *units, size_t count, bool framed,
				       struct coresight_image *image, struct coresight_flow *flow,
				       struct coresight_decoder **decoder)
{
	return coresight_decoder_check();
}

struct error *coresight_decoder_read(struct coresight_decoder *decoder, const char *name, int fd,
				     uint64_t offset, uint64_t size)
{
	return coresight_decoder_check();
}

struct error *coresight_decoder_break(struct coresight_decoder *decoder)
{
	return coresight_decoder_check();
}

void coresight_decoder_destroy(struct coresight_decoder *decoder)
{
}
#endif
