/* What can still be said of an address space once records of its changes are lost. */
#pragma once

#include "assemble/resolver.h"

/* Forgets every mapping that may have changed unseen. */
void lost_mappings_forget(const struct catalog *catalog, struct process *process);
/* For a fault after the loss: takes back what was set aside, if it shows that no exec was lost. */
void lost_mappings_confirm(struct process *process, const struct fault *fault);
