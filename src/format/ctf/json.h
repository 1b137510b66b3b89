/*
 * Looks things up in CTF 2's metadata, where libbabeltrace2 doesn't tell them. A value is a reader
 * over its text, and is empty if it is absent. Judging the JSON is left to the library.
 */
#pragma once

#include "base/reader.h"

/* Takes the next item of an array, or the next key or value of an object. False at the end. */
bool ctf_json_next(struct reader *items, struct reader *value);
/* What lies within an array or an object, for ctf_json_next. */
struct reader ctf_json_items(struct reader value);
struct reader ctf_json_member(struct reader object, const char *key);
/* Whether it is this string, written without escapes. */
bool ctf_json_is(struct reader value, const char *text);
bool ctf_json_equal(struct reader a, struct reader b);
/* 0 unless it is a positive integer. */
uint64_t ctf_json_number(struct reader value);
