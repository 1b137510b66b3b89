/* The atlas as JSON for the page's script, in a bounded size. page/data.js reads it. */
#pragma once

#include "cmd/export/html/model.h"

/* Members of an object that the caller opens and closes. */
void page_data_members(struct buffer *out, struct page_model *model);
