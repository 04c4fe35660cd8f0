// A fuzz target is one file, NAME_fuzz.c, that defines fuzz_seed() and fuzz_one().
#pragma once

#include "base/file.h"
#include "base/writer.h"

#define FUZZ_SEEDS 16

// Writes a sound input. `number` is below FUZZ_SEEDS.
TD_MUST_USE struct td_error *fuzz_seed(uint64_t number, struct td_writer *out);

// May fail as it would for a user. Only TD_INTERNAL is a finding.
TD_MUST_USE struct td_error *fuzz_one(struct td_bytes input);

#define FUZZ_CHECK(condition)                                                             \
	do {                                                                              \
		if (!(condition))                                                         \
			return td_error_new(TD_INTERNAL, "%s:%d: %s", __FILE__, __LINE__, \
					    #condition);                                  \
	} while (0)

// Ends the program if `err` is a finding, and else frees it. For going on after a refusal.
void fuzz_judge(struct td_error *err);

// For a call that has no reason to fail: makes its error a finding.
TD_MUST_USE struct td_error *fuzz_must(struct td_error *err);

// A file in memory, positioned at its start.
TD_MUST_USE struct td_error *fuzz_file(struct td_bytes bytes, int *ret_fd);

// Opens one of the modules that are built from tests/unit/fixtures.
TD_MUST_USE struct td_error *fuzz_open_fixture(const char *name, int *ret_fd);
TD_MUST_USE struct td_error *fuzz_copy_fixture(const char *name, struct td_writer *out);

static inline struct td_bytes fuzz_written(const struct td_writer *writer)
{
	return (struct td_bytes){ (const uint8_t *)writer->data, writer->size };
}
