#include "live/sources.h"

struct counts_source {
	struct source source;
	struct session *session;
};

static struct error *pass_on_loss(void *sink, const struct event *event)
{
	if (event->type != EVENT_LOSS || !(event->loss.faults || event->loss.records))
		return NULL;
	return sink_notice(sink, &(struct notice){ NOTICE_LOSS, event->cpu, event->time_ns,
						   .loss = event->loss });
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct session *session = CONTAINER_OF(source, struct counts_source, source)->session;

	session_add_observer(session, pass_on_loss, sink);
	return session_run(session, &(struct session_hooks){ 0 }, sink);
}

static void destroy(struct source *source)
{
	free(CONTAINER_OF(source, struct counts_source, source));
}

struct source *counts_source_create(struct session *session)
{
	struct counts_source *counts = NEW(struct counts_source);

	*counts = (struct counts_source){ { run, destroy }, session };
	return &counts->source;
}
