// A random recording in memory: two random programs at one address, and their runs on one CPU or as
// one thread. One seed in four gives runs that repeat themselves, as real ones do.
#pragma once

#include "tests/sim/encoder.h"

enum { FILE_PROGRAM_1, FILE_PROGRAM_2, FILE_PACKETS, FILE_SWITCHES, FILE_COUNT };

// It must not move.
struct recording {
	struct td_bundle bundle;
	struct td_files files;
	int fds[FILE_COUNT];
	struct td_writer packets;
	uint64_t seed;
	uint64_t instructions; // that the listed processes ran
};

// Call recording_deinit() even after a failure.
TD_MUST_USE struct td_error *recording_init(struct recording *recording, uint64_t seed,
					    size_t packet_bytes);
void recording_deinit(struct recording *recording);

// Replaces the contents of one of its files.
TD_MUST_USE struct td_error *recording_write(struct recording *recording, unsigned file,
					     const void *data, size_t size);
// Writes the programs again with only their first functions, so that the rest is unmapped code.
TD_MUST_USE struct td_error *recording_keep_code(struct recording *recording, unsigned functions);
