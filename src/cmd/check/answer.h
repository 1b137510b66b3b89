/* Whether a fault passes a comparison, or why that can't be told. */
#pragma once

/* None is 0, so that a map can hold them. */
enum answer {
	ANSWER_NO = 1,
	ANSWER_YES,
	UNSURE_OF_VALUE, /* The input doesn't give the field, or gives it vaguely. */
	UNSURE_NO_SYMBOL,
	UNSURE_NO_DWARF,
	UNSURE_SHARED, /* The same bytes have several names. */
	UNSURE_NO_STACK,
	UNSURE_SHORT_STACK,
	UNSURE_TAIL_CALL,
	UNSURE_OF_CAUSE,
	UNSURE_NO_CALLER,
	UNSURE_NO_ALLOCATION,
	ANSWERS,
};

/* One yes decides, and else the first doubt stands. */
static inline enum answer answer_either(enum answer first, enum answer second)
{
	return first == ANSWER_NO || second == ANSWER_YES ? second : first;
}
