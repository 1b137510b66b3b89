/*
 * Retires the ids that nothing refers to any more, so that a trace can run for ever. It happens
 * only if a command sets `may_forget`, and never while a sink is being called. So whatever keeps an
 * id from one call to the next must be a holder, use a SIDE_TABLE, or watch `rounds`.
 */
#pragma once

#include "trace/notice.h"

struct trace;

enum id_kind {
	ID_STRING,
	ID_TASK,
	ID_OBJECT,
	ID_MAPPING,
	ID_SITE,
	ID_FRAME,
	ID_RELEASER,
	ID_KINDS
};

/* Embed one, and leave NULL what you don't need. A round calls every `keep` first, and so on. */
struct holder {
	/* Calls trace_keep for each id that it holds. */
	void (*keep)(struct holder *holder, struct trace *trace);
	/* The same, for what it wants only along with what the others have kept. */
	void (*keep_related)(struct holder *holder, struct trace *trace);
	/* Drops whatever trace_keeps denies. Those ids are still valid during the call. */
	void (*forget)(struct holder *holder, struct trace *trace);
	struct holder *next;
	struct holder **link; /* What points to it, or NULL if it isn't added. */
};

struct forgetting {
	uint32_t rounds; /* A cache of ids is void once this has changed. */
	size_t settled; /* How many ids the last round left. */
	size_t visits; /* The work that it took. */
	struct holder *holders;
	bool *kept[ID_KINDS]; /* By id, during a round. */
};

/* Both do nothing the second time. Remove a holder before the trace is destroyed. */
void trace_add_holder(struct trace *trace, struct holder *holder);
void holder_remove(struct holder *holder);

/* For holders. Each also keeps all that the id refers to. */
void trace_keep(struct trace *trace, enum id_kind kind, uint32_t id);
void trace_keep_fault(struct trace *trace, const struct fault *fault);
void trace_keep_notice(struct trace *trace, const struct notice *notice);
void trace_keep_mapping(struct trace *trace, const struct mapping *mapping);
bool trace_keeps(const struct trace *trace, enum id_kind kind, uint32_t id);

/* For sources, between deliveries. A round is due when enough has been added to pay for it. */
void trace_forget_if_due(struct trace *trace);
void trace_forget(struct trace *trace);
/* How many ids of a kind are in use. */
size_t trace_count_ids(struct trace *trace, enum id_kind kind);
/* The list that a SIDE_TABLE of such ids joins. */
struct side_table **trace_side_tables(struct trace *trace, enum id_kind kind);
