// Finds what a mistyped word was meant to be.
#pragma once

#include <stddef.h>

// Set `typed`, and leave the rest zero.
struct td_suggestion {
	const char *typed;
	const char *best; // NULL while no candidate is close
	size_t distance;
};

void td_suggestion_consider(struct td_suggestion *suggestion, const char *candidate);
