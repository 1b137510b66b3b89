/* Stands in for malloc and its kin. */
#include "live/allocations/helper/helper.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum effect {
	RETURNS, /* A block. If it fails, the old one stays. */
	ALWAYS_FREES, /* The same, but the old one goes. */
	STORES, /* The block where the first argument points, and returns 0. */
	RESIZES, /* The block in place, and returns its size. */
	FREES,
};

/* The meaning of a function's arguments, and its entry point, in one register. */
#define RECIPE(entry, effect, old, size, count) \
	((entry) << 16 | (effect) << 12 | (old) << 8 | (size) << 4 | (count))
enum { ENTRY_AT = 16, EFFECT_AT = 12, OLD_AT = 8, SIZE_AT = 4, COUNT_AT = 0 };

typedef word heap_function(word a, word b, word c, word d, word e);

static THREAD_LOCAL bool is_in_call;

static ALWAYS_INLINE unsigned part(unsigned recipe, unsigned at)
{
	return recipe >> at & 15;
}

static ALWAYS_INLINE heap_function *original(unsigned recipe)
{
	return (heap_function *)originals[recipe >> ENTRY_AT];
}

static void forget(word block)
{
	if (starts_remove(block))
		send_step(ALLOCATION_FREE, block, 0, 0);
}

static word block_from(enum effect effect, word result, word first_argument)
{
	if (effect == STORES)
		return (int)result ? 0 : *(const word *)first_argument;
	return effect == RESIZES ? first_argument : result;
}

static void tell_of_block(word block, word size, word mark)
{
	if (block && size >= SMALLEST_BLOCK && !starts_add(block))
		send_loss();
	send_step(ALLOCATION_RETURN, block, size < SMALLEST_BLOCK ? 0 : size, mark);
}

/* A fault whose stack returns into this section was taken inside the allocator. */
__attribute__((noinline, section("allocating"))) static word
allocate(word a, word b, word c, word d, word e, unsigned recipe)
{
	const word arguments[] = { 0, a, b, c, d };
	const enum effect effect = part(recipe, EFFECT_AT);
	word old = arguments[part(recipe, OLD_AT)];
	word size = arguments[part(recipe, SIZE_AT)];

	if (part(recipe, COUNT_AT) &&
	    __builtin_mul_overflow(size, arguments[part(recipe, COUNT_AT)], &size))
		size = UINTPTR_MAX;

	/* One function may call another, as reallocarray does realloc. The outer one tells. */
	const bool is_large = size >= SMALLEST_BLOCK && !is_in_call;

	if (old && (!is_large || effect == ALWAYS_FREES))
		forget(old);
	/* `new` doesn't return when it throws, but the exception is a small block. */
	if (is_in_call && size < SMALLEST_BLOCK) {
		is_in_call = false;
		send_step(ALLOCATION_THROW, 0, 0, 0);
	}
	if (is_large && old && !starts_remove(old))
		old = 0;

	const word mark = (word)arguments;
	const bool is_told = is_large && send_call(old, size, mark);

	is_in_call |= is_told;

	word result = original(recipe)(a, b, c, d, e);

	if (!is_told) {
		/* A jump would leave no sign of this function in the stack. */
		__asm__ volatile("");
		return result;
	}
	is_in_call = false;

	word block = block_from(effect, result, a);

	if (!block && old)
		starts_add(old);
	tell_of_block(block, effect == RESIZES && result < size ? result : size, mark);
	return result;
}

__attribute__((noinline)) static word release(word a, word b, word c, word d, word e,
					      unsigned recipe)
{
	forget(a);
	return original(recipe)(a, b, c, d, e);
}

#define HEAP(name, effect, old, size, count)                                            \
	word stand_in_##name(word a, word b, word c, word d, word e)                    \
	{                                                                               \
		return ((effect) == FREES ? release : allocate)(                        \
			a, b, c, d, e, RECIPE(ENTRY_##name, effect, old, size, count)); \
	}
#define OTHER(name)
#define LISTING(name)
#include "live/allocations/helper/entry_points.def"

/* These three fit no recipe. Their blocks get no name, and lose the one that they had. */
STAND_IN(mi_heap_recalloc_aligned_at)
{
	forget(b);
	return CALL_ORIGINAL(ENTRY_mi_heap_recalloc_aligned_at);
}

STAND_IN(mi_reallocarr)
{
	forget(a ? *(const word *)a : 0);
	return CALL_ORIGINAL(ENTRY_mi_reallocarr);
}

STAND_IN(reallocarr)
{
	forget(a ? *(const word *)a : 0);
	return CALL_ORIGINAL(ENTRY_reallocarr);
}

/* It frees all of a heap's blocks, and which those are isn't known. */
STAND_IN(mi_heap_destroy)
{
	send_step(ALLOCATION_UNMAP, 0, UINTPTR_MAX, 0);
	return CALL_ORIGINAL(ENTRY_mi_heap_destroy);
}
