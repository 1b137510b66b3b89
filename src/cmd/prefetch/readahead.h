#pragma once

#include "base/remarks.h"
#include "cmd/prefetch/list.h"

/*
 * Brings the list's ranges into the page cache, and nothing else, and returns once they are there.
 * A file that has changed or gone loses its ranges, with a remark.
 */
void prefetcher_run(struct prefetch_list *list, struct remarks *remarks);
