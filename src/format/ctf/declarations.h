/*
 * What a trace's metadata declares, for the choices that come before libbabeltrace2 reads it. The
 * text is CTF 1.8's own language, or CTF 2's series of JSON fragments.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CTF_2_SEPARATOR = 0x1e, CTF_MAX_PACKET_HEAD = 256 };

/* Where each packet, which begins with the magic number, gives its sizes: in 64 bits, as bits. */
struct ctf_packet_layout {
	uint32_t content_size_at;
	uint32_t packet_size_at;
	uint32_t head_bytes; /* The most that can come before the first event. */
	bool is_declared; /* Otherwise it is LTTng's, and only likely. */
};

static inline bool ctf_is_version_2(const char *metadata)
{
	return *metadata == CTF_2_SEPARATOR;
}

bool ctf_declares_faults(const char *metadata);
bool ctf_declares_durations(const char *metadata);
bool ctf_is_kernel_trace(const char *metadata);
/* As the chunks of a rotated session are, and the snapshots of one. */
bool ctf_is_same_trace(const char *a, const char *b);
struct ctf_packet_layout ctf_packet_layout(const char *metadata);
