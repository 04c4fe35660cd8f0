// Typed access to a user's JSON, which gathers every fault instead of stopping at the first.
//
// A getter that meets a wrong value notes a fault and returns zero, NULL or an absent field. An
// absent field gives the same without a fault, and so do all of its members.
#pragma once

#include "base/json_get.h"
#include "base/vec.h"

#define TD_MAX_FAULTS 10000

// All zeroes is an empty list.
struct td_faults {
	struct td_error *list;
	size_t count;		  // with those past TD_MAX_FAULTS, which are not listed
	struct td_error *failure; // the first error that is not the user's fault
};

TD_PRINTF(3)
void td_faults_add(struct td_faults *faults, const char *pointer, const char *format, ...);
// Takes `err` over, and returns whether it is NULL.
bool td_faults_ok(struct td_faults *faults, struct td_error *err);
// The failure, or TD_INVALID with the faults, or NULL. Leaves the list empty.
TD_MUST_USE struct td_error *td_faults_finish(struct td_faults *faults);
void td_faults_deinit(struct td_faults *faults);

// Made of the schema's own keys and of indexes, so it is short and needs no escapes.
struct td_pointer {
	char text[128];
};

struct td_field {
	struct td_faults *faults;
	struct json_object *value; // NULL if absent or null
	struct td_pointer pointer;
};

#define td_field_fault(field, ...) td_faults_add((field).faults, (field).pointer.text, __VA_ARGS__)

struct td_field td_field_optional(struct td_field object, const char *key);
struct td_field td_field_required(struct td_field object, const char *key);
// An item that is null is a fault.
struct td_field td_field_item(struct td_field array, size_t index);

struct td_field td_field_object(struct td_field field);
// 0 unless it is an array.
size_t td_field_length(struct td_field field);
bool td_field_bool(struct td_field field);
// Borrowed from the document.
const char *td_field_text(struct td_field field);
// A copy for the caller to free.
char *td_field_copy(struct td_field field);

struct td_excerpt {
	char text[48];
};

// The start of a user's text, fit for a message: whole characters, and no control ones.
struct td_excerpt td_excerpt_of(const char *text);

// These two return whether they set *ret.
bool td_field_integer(struct td_field field, uint64_t min, uint64_t max, uint64_t *ret);
// An integer, or a string in decimal or with the prefix 0x, 0o or 0b.
bool td_field_address(struct td_field field, uint64_t *ret);

uint64_t td_field_up_to(struct td_field field, uint64_t max);
