/* Brings faults that release 0.1.0 saved into line with what is known now. */
#pragma once

#include "trace/trace.h"

/* Takes away what they can't have shown, and adds the gaps that they show. It leaves others alone.
 */
void faults_upgrade(struct trace *trace, struct fault *faults, size_t count);
