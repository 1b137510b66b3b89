/*
 * What an exported CTF trace holds beyond its events: a recording's records, compressed, as hex in
 * the metadata's environment. Other tools ignore it, and babeltrace2 keeps it when it trims.
 */
#pragma once

#include "format/recording/dictionary_write.h"

/* The parts are this, with numbers from 0. */
#define CTF_CATALOG_KEY "pgflt_catalog_"
/* How many fault events were written. */
#define CTF_FAULTS_KEY "pgflt_faults"
#define MAX_CTF_CATALOG_BYTES (256 * MIB)

/* Appends the environment's entries. */
MUST_CHECK struct error *ctf_catalog_pack(const struct buffer *records, struct buffer *metadata);
/* From the joined parts. False if they are damaged. */
bool ctf_catalog_unpack(const struct buffer *text, struct buffer *records);
