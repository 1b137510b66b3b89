/* The end of a pipeline, or a stage on the way. Embed one, and leave NULL what you don't need. */
#pragma once

#include "base/error.h"
#include "trace/notice.h"

struct sink {
	/*
	 * Faults come in the order in which they began, except that one which stays open for long
	 * comes when it ends. The batch is the callee's to change, until it returns.
	 */
	struct error *(*faults)(struct sink *sink, struct fault *faults, size_t count);
	struct error *(*notice)(struct sink *sink, const struct notice *notice);
	/* A live source is about to wait, so show or save what is held. It comes often. */
	struct error *(*tick)(struct sink *sink, uint64_t now_ns);
	/* The input has ended and the totals are final. */
	struct error *(*finish)(struct sink *sink);
	void (*destroy)(struct sink *sink);
};

static inline MUST_CHECK struct error *sink_faults(struct sink *sink, struct fault *faults,
						   size_t count)
{
	return count && sink->faults ? sink->faults(sink, faults, count) : NULL;
}

static inline MUST_CHECK struct error *sink_notice(struct sink *sink, const struct notice *notice)
{
	return sink->notice ? sink->notice(sink, notice) : NULL;
}

static inline MUST_CHECK struct error *sink_tick(struct sink *sink, uint64_t now_ns)
{
	return sink->tick ? sink->tick(sink, now_ns) : NULL;
}

static inline MUST_CHECK struct error *sink_finish(struct sink *sink)
{
	return sink->finish ? sink->finish(sink) : NULL;
}

static inline void sink_destroy(struct sink *sink)
{
	if (sink && sink->destroy)
		sink->destroy(sink);
}

/* A sink that gives everything to `first` and then to `second`, and owns both. */
struct sink *sink_both(struct sink *first, struct sink *second);

/* A `destroy` for a sink that is the first member of memory from malloc, and holds nothing else. */
static inline void sink_free(struct sink *sink)
{
	free(sink);
}
