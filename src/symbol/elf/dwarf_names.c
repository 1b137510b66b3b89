#include "symbol/elf/dwarf_names.h"

#include "base/text.h"
#include "symbol/demangle.h"

#if HAVE_ELF
#include <dwarf.h>

enum { MAX_NESTING = 256, MAX_REFERENCES = 16 };

static bool follow(struct dwarf_names *names, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &target))
		return false;
	if (target.cu != die->cu)
		debug_sections_need_entry(names->sections, &target);
	*die = target;
	return true;
}

static bool follow_to_declaration(struct dwarf_names *names, Dwarf_Die *die)
{
	return follow(names, die, DW_AT_abstract_origin) || follow(names, die, DW_AT_specification);
}

/* Not dwarf_attr_integrate, which may step into a unit that hasn't been read. */
static const char *text_attribute(struct dwarf_names *names, const Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die holder = *die;

	for (unsigned i = 0; !dwarf_attr(&holder, name, &attribute); i++)
		if (i == MAX_REFERENCES || !follow_to_declaration(names, &holder))
			return NULL;
	return debug_sections_need_text(names->sections, dwarf_formstring(&attribute));
}

/* Moves `scope` to its child that is `inner` or holds it. */
static bool descend(Dwarf_Die *scope, Dwarf_Die *inner)
{
	Dwarf_Die next;

	if (dwarf_child(scope, &next) != 0)
		return false;
	do
		*scope = next;
	while (dwarf_siblingof(scope, &next) == 0 &&
	       dwarf_dieoffset(&next) <= dwarf_dieoffset(inner));
	return true;
}

/* GCC gives no linkage name to a C++ function that is local to its file. */
static void add_scopes(struct dwarf_names *names, struct buffer *text, Dwarf_Die *declaration)
{
	Dwarf_Die scope;

	if (!dwarf_diecu(declaration, &scope, NULL, NULL))
		return;

	int language = dwarf_srclang(&scope);

	if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11 ||
	    dwarf_hasattr(declaration, DW_AT_external))
		return;
	for (unsigned depth = 0;
	     depth < MAX_NESTING && descend(&scope, declaration) && scope.addr != declaration->addr;
	     depth++) {
		const char *name = text_attribute(names, &scope, DW_AT_name);
		int tag = dwarf_tag(&scope);

		if (name || tag == DW_TAG_namespace)
			buffer_format(text, "%s%s::", name ?: "(anonymous namespace)",
				      tag == DW_TAG_subprogram && !text_equal(name, "main") ? "()"
											    : "");
	}
}

static string_id spell(struct dwarf_names *names, Dwarf_Die *function)
{
	const char *linked = text_attribute(names, function, DW_AT_linkage_name)
				     ?: text_attribute(names, function, DW_AT_MIPS_linkage_name);
	const char *name = text_attribute(names, function, DW_AT_name);
	Dwarf_Die declaration = *function;
	AUTO_BUFFER text = { 0 };

	if (linked && (text_starts(linked, "_Z") || text_starts(linked, "_R")))
		return demangle(&names->texts, linked);
	if (!name || linked || names->as_perf)
		return strings_add(&names->texts, name ?: linked);
	for (unsigned i = 0; i < MAX_REFERENCES; i++)
		if (!follow_to_declaration(names, &declaration))
			break;
	add_scopes(names, &text, &declaration);
	buffer_text(&text, name);
	return strings_add(&names->texts, buffer_string(&text));
}

const char *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function)
{
	Dwarf_Die origin = *function;

	if (dwarf_tag(function) == DW_TAG_inlined_subroutine)
		follow(names, &origin, DW_AT_abstract_origin);

	uint64_t key = (uintptr_t)origin.addr;

	/* 1 is added, so that "no name" is remembered too. */
	if (!map_get(&names->by_declaration, key))
		map_set(&names->by_declaration, key, spell(names, &origin) + UINT64_C(1));
	return strings_get(&names->texts, (string_id)(map_get(&names->by_declaration, key) - 1));
}

struct listing {
	struct dwarf_names *names;
	struct name_visitor *visitor;
	enum name_list list;
	bool is_clangs;
	Dwarf_Die scopes[MAX_NESTING];
};

static void list_function(struct listing *listing, Dwarf_Die *function, struct listed_name name)
{
	name.text = dwarf_names_get(listing->names, function);
	if (name.text)
		listing->visitor->visit(listing->visitor, &name);
}

static bool is_tail_call(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_call_tail_call) || dwarf_hasattr(die, DW_AT_GNU_tail_call);
}

/* It is made by every function that was inlined there, and by the one that holds them. */
static void list_call(struct listing *listing, unsigned depth)
{
	Dwarf_Die target = listing->scopes[depth];
	struct listed_name call = { .is_tail_call = is_tail_call(&target) };

	if (call.is_tail_call && (follow(listing->names, &target, DW_AT_call_origin) ||
				  follow(listing->names, &target, DW_AT_abstract_origin)))
		call.callee = dwarf_names_get(listing->names, &target);
	while (depth--) {
		int tag = dwarf_tag(&listing->scopes[depth]);

		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			list_function(listing, &listing->scopes[depth], call);
		if (tag == DW_TAG_subprogram)
			break;
	}
}

static bool has_code(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

/*
 * What a function, and all that is inlined in it, may call beyond the calls that are listed there.
 * Clang leaves out calls to memset and the like, and puts the rest beside the inlined code that
 * makes them.
 */
struct unlisted_calls {
	bool are_possible;
	bool may_jump_to_runtime;
	bool may_be_tail_calls; /* By its inlined functions. */
};

static struct unlisted_calls unlisted_calls_of(const struct listing *listing, Dwarf_Die *function)
{
	bool claims_all = dwarf_hasattr(function, DW_AT_call_all_calls) ||
			  dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
	struct unlisted_calls calls = { has_code(function) && (!claims_all || listing->is_clangs),
					claims_all && listing->is_clangs };
	Dwarf_Die child;

	if (calls.may_jump_to_runtime && dwarf_child(function, &child) == 0)
		do
			calls.may_be_tail_calls |= is_tail_call(&child);
		while (dwarf_siblingof(&child, &child) == 0);
	return calls;
}

static void list_within(struct listing *listing, Dwarf_Die *parent, unsigned depth,
			struct unlisted_calls around)
{
	Dwarf_Die *die = &listing->scopes[depth];

	if (depth == MAX_NESTING || dwarf_child(parent, die) != 0)
		return;
	do {
		int tag = dwarf_tag(die);
		bool is_inlined = tag == DW_TAG_inlined_subroutine;
		struct unlisted_calls calls =
			tag == DW_TAG_subprogram && listing->list == LIST_CALLERS
				? unlisted_calls_of(listing, die)
				: around;

		if (listing->list == LIST_INLINED
			    ? is_inlined
			    : calls.are_possible && (is_inlined || tag == DW_TAG_subprogram))
			list_function(listing, die,
				      (struct listed_name){
					      .is_tail_call = is_inlined && calls.may_be_tail_calls,
					      .may_jump_to_runtime = calls.may_jump_to_runtime });
		if (listing->list == LIST_CALLERS &&
		    (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site))
			list_call(listing, depth);
		list_within(listing, die, depth + 1, calls);
	} while (dwarf_siblingof(die, die) == 0);
}

void dwarf_names_list(struct dwarf_names *names, Dwarf_Die *unit, enum name_list list,
		      struct name_visitor *visitor)
{
	struct listing listing = { names, visitor, list,
				   strstr(text_attribute(names, unit, DW_AT_producer) ?: "",
					  "clang") };

	list_within(&listing, unit, 0, (struct unlisted_calls){ 0 });
}

void dwarf_names_free(struct dwarf_names *names)
{
	strings_free(&names->texts);
	map_free(&names->by_declaration);
}
#endif
