#include "trace/sink.h"

struct both {
	struct sink sink;
	struct sink *first;
	struct sink *second;
};

static struct both *both_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct both, sink);
}

static struct error *both_faults(struct sink *sink, struct fault *faults, size_t count)
{
	TRY(sink_faults(both_of(sink)->first, faults, count));
	return sink_faults(both_of(sink)->second, faults, count);
}

static struct error *both_notice(struct sink *sink, const struct notice *notice)
{
	TRY(sink_notice(both_of(sink)->first, notice));
	return sink_notice(both_of(sink)->second, notice);
}

static struct error *both_tick(struct sink *sink, uint64_t now_ns)
{
	TRY(sink_tick(both_of(sink)->first, now_ns));
	return sink_tick(both_of(sink)->second, now_ns);
}

static struct error *both_finish(struct sink *sink)
{
	TRY(sink_finish(both_of(sink)->first));
	return sink_finish(both_of(sink)->second);
}

static void both_destroy(struct sink *sink)
{
	sink_destroy(both_of(sink)->first);
	sink_destroy(both_of(sink)->second);
	free(both_of(sink));
}

struct sink *sink_both(struct sink *first, struct sink *second)
{
	struct both *both = NEW(struct both);

	*both = (struct both){ { both_faults, both_notice, both_tick, both_finish, both_destroy },
			       first,
			       second };
	return &both->sink;
}
