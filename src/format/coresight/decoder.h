/* Decodes ETMv4 and ETE through OpenCSD, which is loaded on first use, into steps for a flow. */
#pragma once

#include "format/coresight/flow.h"
#include "format/coresight/image.h"

/* One core's trace unit, as its registers describe it. */
struct trace_unit {
	bool is_ete;
	int32_t cpu;
	uint32_t configuration; /* TRCCONFIGR */
	uint32_t trace_id; /* TRCTRACEIDR */
	uint32_t architecture; /* TRCDEVARCH, for ETE */
	uint32_t identity[14]; /* TRCIDR0 to TRCIDR13 */
};

/* The units that share one buffer. */
struct coresight_decoder;

/* Fails if this build or this machine has no OpenCSD. */
MUST_CHECK struct error *coresight_decoder_check(void);
/* A buffer that isn't `framed` holds one unit's bytes as they came. */
MUST_CHECK struct error *coresight_decoder_create(const struct trace_unit *units, size_t count,
						  bool framed, struct coresight_image *image,
						  struct coresight_flow *flow,
						  struct coresight_decoder **decoder);
/* Decodes part of a file, going on from the part before. `name` is for messages. */
MUST_CHECK struct error *coresight_decoder_read(struct coresight_decoder *decoder, const char *name,
						int fd, uint64_t offset, uint64_t size);
/* What is read next was captured apart from what came before. */
MUST_CHECK struct error *coresight_decoder_break(struct coresight_decoder *decoder);
void coresight_decoder_destroy(struct coresight_decoder *decoder);
