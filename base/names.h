// A set of strings, numbered from 0 in the order of arrival. All zeroes is an empty one.
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct td_names {
	TD_VEC(char *) list; // a string never moves
	struct td_map by_hash;
};

// Finds the number of `text`, and adds a copy if it is new.
TD_MUST_USE struct td_error *td_names_intern(struct td_names *names, const char *text,
					     uint32_t *ret);
// Its number, or TD_NONE.
uint32_t td_names_find(const struct td_names *names, const char *text);
void td_names_deinit(struct td_names *names);
