#include "model/diagnoser.h"

#include "model/kinds.h"
#include "model/stage.h"

struct diagnoser {
	struct stage stage;
	struct trace *trace;
};

static struct error *diagnose(struct sink *sink, struct fault *faults, size_t count)
{
	struct diagnoser *diagnoser = CONTAINER_OF(sink, struct diagnoser, stage.sink);

	for (size_t i = 0; i < count; i++)
		kinds_classify(diagnoser->trace, &faults[i]);
	return sink_faults(diagnoser->stage.next, faults, count);
}

struct sink *diagnoser_create(struct trace *trace, struct sink *next)
{
	struct diagnoser *diagnoser = NEW(struct diagnoser);

	stage_init(&diagnoser->stage, next);
	diagnoser->stage.sink.faults = diagnose;
	diagnoser->trace = trace;
	return &diagnoser->stage.sink;
}
