#include "trace/stage.h"

static struct sink *next_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct stage, sink)->next;
}

static struct error *pass_faults(struct sink *sink, struct fault *faults, size_t count)
{
	return sink_faults(next_of(sink), faults, count);
}

static struct error *pass_notice(struct sink *sink, const struct notice *notice)
{
	return sink_notice(next_of(sink), notice);
}

static struct error *pass_tick(struct sink *sink, uint64_t now_ns)
{
	return sink_tick(next_of(sink), now_ns);
}

static struct error *pass_finish(struct sink *sink)
{
	return sink_finish(next_of(sink));
}

void stage_destroy(struct sink *sink)
{
	sink_destroy(next_of(sink));
	free(sink);
}

void *stage_create(size_t size, struct sink own, struct sink *next)
{
	struct stage *stage = memory_zeroed(1, size);

	stage->sink = (struct sink){ own.faults ?: pass_faults, own.notice ?: pass_notice,
				     own.tick ?: pass_tick, own.finish ?: pass_finish,
				     own.destroy ?: stage_destroy };
	stage->next = next;
	return stage;
}
