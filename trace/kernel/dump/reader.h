// Follows the kernel's structures in a dump.
//
// A reader remembers its first failure, and gives zeroes and empty strings from then on. So callers
// read without checking, and ask td_dump_reader_finish() at the end. `path` is as for
// td_dump_member().
#pragma once

#include "trace/kernel/dump/dump.h"

struct td_dump_reader {
	struct td_dump *dump;
	struct td_error *error;
};

// Hands over the failure, if any. Reading may go on afterwards.
TD_MUST_USE struct td_error *td_dump_reader_finish(struct td_dump_reader *reader);
// Takes `err`, if any, as a failure. Returns whether there has been none.
bool td_dump_reader_check(struct td_dump_reader *reader, struct td_error *err);

uint64_t td_dump_reader_symbol(struct td_dump_reader *reader, const char *name);
uint64_t td_dump_reader_per_cpu_offset(struct td_dump_reader *reader, uint32_t cpu);
uint64_t td_dump_reader_enum(struct td_dump_reader *reader, const char *name);
struct td_dump_member td_dump_reader_member(struct td_dump_reader *reader, const char *path);
uint64_t td_dump_reader_offset(struct td_dump_reader *reader, const char *path);
uint64_t td_dump_reader_size(struct td_dump_reader *reader, const char *path);

uint32_t td_dump_reader_u32(struct td_dump_reader *reader, uint64_t address);
uint64_t td_dump_reader_u64(struct td_dump_reader *reader, uint64_t address);
// A member of up to 8 bytes, of the structure at `base`. A signed one is extended.
uint64_t td_dump_reader_get(struct td_dump_reader *reader, uint64_t base, const char *path);

// Cut to fit `size`. Both return `text`.
char *td_dump_reader_string(struct td_dump_reader *reader, uint64_t address, char *text,
			    size_t size);
// The member is an array of characters, or a pointer to some; a null pointer gives "".
char *td_dump_reader_text(struct td_dump_reader *reader, uint64_t base, const char *path,
			  char *text, size_t size);

// A walk along a list_head. One that loops, or has more than `limit` entries, is a failure.
struct td_list_walk {
	uint64_t entry; // the address of the structure
	uint64_t head, node, offset, limit, count, landmark;
	const char *path, *link;
};

// `path` is the entries' list_head, such as "task_struct.tasks".
struct td_list_walk td_dump_reader_list(struct td_dump_reader *reader, uint64_t head,
					const char *path, uint64_t limit);
// From the last entry to the first.
struct td_list_walk td_dump_reader_list_backwards(struct td_dump_reader *reader, uint64_t head,
						  const char *path, uint64_t limit);
// False at the end, and after a failure.
bool td_dump_reader_next(struct td_dump_reader *reader, struct td_list_walk *walk);
