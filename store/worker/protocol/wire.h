// The fields of a message between the daemon and a worker.
//
// Each function either writes its field or reads it, so one routine describes a message for both
// ends. A reader trusts nothing. It remembers its first failure, and gives zeroes from then on.
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/vec.h"
#include "base/writer.h"

struct td_wire {
	struct td_writer *out; // NULL to read
	struct td_bytes in;    // what is still to be read
	struct td_error *error;
};

// A reader of what `message` holds.
struct td_wire td_wire_reader(const struct td_writer *message);
// Returns the first failure. A reader must have used all its input.
TD_MUST_USE struct td_error *td_wire_finish(struct td_wire *wire);

// The error for a message that breaks the protocol.
TD_RETURNS_ERROR struct td_error *td_wire_nonsense(void);
// Fails a reader unless `condition` holds.
void td_wire_require(struct td_wire *wire, bool condition);

// For an unsigned integer or an enum.
#define td_wire_number(wire, field, max) \
	(*(field) = (__typeof__(*(field)))td_wire_value(wire, (uint64_t)(*(field)), max))
uint64_t td_wire_value(struct td_wire *wire, uint64_t value, uint64_t max);
void td_wire_u64(struct td_wire *wire, uint64_t *field);
void td_wire_flag(struct td_wire *wire, bool *field);

enum td_presence { TD_OPTIONAL, TD_REQUIRED };

// An absent text is NULL. What is read points into the message.
void td_wire_borrowed(struct td_wire *wire, const char **field, enum td_presence presence);
// The same, but what is read is a copy, which the caller frees even after a failure.
void td_wire_text(struct td_wire *wire, char **field, enum td_presence presence);

// An absent digest is empty.
void td_wire_digest(struct td_wire *wire, struct td_digest *field, enum td_presence presence);

// Declares `item`, a pointer to each item of a TD_VEC in turn. A reader starts with an empty one
// and appends zeroed items as they arrive, so no count in a message can make it allocate.
#define td_wire_each(item, wire, vec)                           \
	for (__auto_type item = (__typeof__((vec)->items))NULL; \
	     (item = td_wire_next(wire, vec, td_vec_item_size(vec), item)) != NULL;)
void *td_wire_next(struct td_wire *wire, void *vec, size_t item_size, void *previous);

void td_wire_put_error(struct td_writer *out, const struct td_error *err);
// The error that was put, or else one that says why it cannot be read.
TD_RETURNS_ERROR struct td_error *td_wire_get_error(const struct td_writer *message);
