/* CPU numbers may have gaps, so they are always taken from a list. */
#pragma once

#include "base/error.h"
#include "base/id_list.h"
#include "trace/gaps.h"

MUST_CHECK struct error *cpus_online(id_list *cpus);
/* Adds those in `list`, such as "0,2-3". */
MUST_CHECK struct error *cpus_parse(const char *list, id_list *cpus);
/* The same, where each must be online. */
MUST_CHECK struct error *cpus_chosen(const char *list, id_list *cpus);
/* Warns of CPUs that have gone offline since, and with `others_wanted` of those that came on. */
void cpus_warn_of_changes(const id_list *traced, bool others_wanted, struct gaps *gaps);
