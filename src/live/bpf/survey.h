/* Finds how this kernel lays out page tables, by having the programs walk to pgflt's own pages. */
#pragma once

#include "live/bpf/probes.h"

/* After a failure the programs walk nothing, and so tell nothing of pages. */
MUST_CHECK struct error *bpf_survey_page_tables(const struct bpf_probes *probes);
