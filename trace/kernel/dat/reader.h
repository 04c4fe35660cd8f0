// What the parts of the trace.dat reader share.
#pragma once

#include "trace/kernel/dat/dat.h"
#include "trace/kernel/dat/format.h"

// A read past the end gives 0 or nothing, and sets `is_short`, so that callers check once.
struct td_dat_cursor {
	struct td_bytes rest;
	bool is_big_endian, is_short;
};

struct td_bytes td_dat_take(struct td_dat_cursor *cursor, uint64_t size);
uint64_t td_dat_number(struct td_dat_cursor *cursor, size_t size);
// Bytes that follow their count, which is a number of `count_size` bytes.
struct td_bytes td_dat_counted(struct td_dat_cursor *cursor, size_t count_size);
// Up to a NUL.
const char *td_dat_string(struct td_dat_cursor *cursor);
// Moves past `word` and its NUL, if they come next.
bool td_dat_accept(struct td_dat_cursor *cursor, const char *word);
// Fails if a read went past the end. `what` is the part that was being read.
TD_MUST_USE struct td_error *td_dat_check(const struct td_dat_cursor *cursor, const char *what);
TD_RETURNS_ERROR struct td_error *td_dat_damaged(const char *fault);
// For a recording by a latency tracer.
TD_RETURNS_ERROR struct td_error *td_dat_only_text(void);

enum td_dat_compression { TD_DAT_PLAIN, TD_DAT_ZSTD, TD_DAT_ZLIB };

struct td_dat_block {
	struct td_bytes packed;
	uint32_t size; // once unpacked
};

struct td_dat_block td_dat_block(struct td_dat_cursor *cursor);
// `out` has room for the block's size. False if the block is damaged.
bool td_dat_unpack(enum td_dat_compression compression, const struct td_dat_block *block,
		   uint8_t *out);

struct td_dat_reader {
	struct td_bytes file; // the flight owns the mapping
	enum td_dat_compression compression;
	struct td_flight *flight;
	struct td_warnings *warnings;
	uint64_t stored_bytes, page_bytes; // of the CPUs so far: in the file, and unpacked
	uint64_t cpu_count, incomplete_cpu_count;
	struct td_writer stats; // the text of the CPUSTAT options
	struct td_writer boots; // the LAST_BOOT options, with a NUL after each
	char *clock;		// that of the TRACECLOCK option, or NULL
	struct td_time_correction correction;
	bool is_guest;
};

// From `offset` to the end of the file.
struct td_dat_cursor td_dat_at(const struct td_dat_reader *reader, uint64_t offset);

// Reads one part of the metadata, from TD_DAT_HEADER_INFO to TD_DAT_CMDLINES.
TD_MUST_USE struct td_error *td_dat_read_metadata(struct td_flight *flight, enum td_dat_option part,
						  struct td_dat_cursor *cursor);
// Takes note of an option that means the same in both versions, and ignores any other.
TD_MUST_USE struct td_error *td_dat_read_option(struct td_dat_reader *reader, uint64_t id,
						struct td_bytes data);
// Replaces *clock if the text of a trace_clock file names one in brackets.
TD_MUST_USE struct td_error *td_dat_read_clock(struct td_bytes text, char **clock);
// Gives the instances what the options said of them.
TD_MUST_USE struct td_error *td_dat_apply_options(struct td_dat_reader *reader);

// NULL if there is none of that name.
struct td_flight_instance *td_dat_find_instance(const struct td_flight *flight, const char *name);
// The top instance is there from the start. The result lasts until the next call.
TD_MUST_USE struct td_error *td_dat_add_instance(struct td_dat_reader *reader, const char *name,
						 uint64_t page_size,
						 struct td_flight_instance **ret);

struct td_dat_extent {
	uint64_t offset, size;
	bool is_compressed;
};

TD_MUST_USE struct td_error *td_dat_add_cpu(struct td_dat_reader *reader,
					    struct td_flight_instance *instance, uint64_t id,
					    const struct td_dat_extent *extent);

// Both read what follows the page size in the file's header.
TD_MUST_USE struct td_error *td_dat_read_v6(struct td_dat_reader *reader,
					    struct td_dat_cursor *cursor);
TD_MUST_USE struct td_error *td_dat_read_v7(struct td_dat_reader *reader,
					    struct td_dat_cursor *cursor);
