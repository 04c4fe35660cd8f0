#include "base/suggest.h"

#include <string.h>

#include "base/text.h"

#define MAX_WORD_BYTES 32

// Insertions, deletions, replacements and swaps of neighbours.
static size_t count_edits(const char *a, const char *b)
{
	size_t rows = strnlen(a, MAX_WORD_BYTES), columns = strnlen(b, MAX_WORD_BYTES);
	size_t edits[MAX_WORD_BYTES + 1][MAX_WORD_BYTES + 1] = { 0 };
	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t best = i + j;
			if (i && j) {
				best = TD_MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
				best = TD_MIN(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = TD_MIN(best, edits[i - 2][j - 2] + 1);
			edits[i][j] = best;
		}
	}
	return edits[rows][columns];
}

void td_suggestion_consider(struct td_suggestion *suggestion, const char *candidate)
{
	size_t distance = count_edits(suggestion->typed, candidate);
	if (*suggestion->typed && td_starts_with(candidate, suggestion->typed))
		distance = TD_MIN(distance, 1);
	if (distance <= (strlen(candidate) + 2) / 3 &&
	    (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
