/* The code that outputs lead with: the caller if it has a name, else the code that faulted. */
#pragma once

#include "query/fields.h"
#include "symbol/callers.h"

struct credit {
	string_id object;
	string_id function;
	string_id place; /* Only a caller has one. */
};

struct credit credit_of(struct trace *trace, struct caller caller, site_id faulted);
/* "app@fill at app.c:12", with what is unknown left out; or NULL. The caller frees it. */
char *credit_name(const struct trace *trace, struct credit credit);

/* A credit's members, in their order, to group by. They are in no output or filter. */
enum { CREDIT_OBJECT, CREDIT_FUNCTION, CREDIT_PLACE, CREDIT_FIELDS };
extern const struct field credit_fields[CREDIT_FIELDS];
