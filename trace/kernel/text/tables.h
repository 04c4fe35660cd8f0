// A td_origin that answers from a flight's kallsyms, printk_formats and variables, and the tasks'
// names. Each is read when it is first needed. Not thread-safe.
#pragma once

#include "trace/kernel/flight/flight.h"
#include "trace/kernel/text/origin.h"

struct td_table_row {
	uint64_t key;
	const char *text, *module;
	uint64_t moved_by; // of a part of the last boot, once it `is_placed`
	bool is_placed;
	bool is_code; // of a symbol
};

struct td_table {
	char *lines; // a copy, which the rows point into
	TD_VEC(struct td_table_row) rows;
};

// Set `flight`, and leave the rest zero.
struct td_tables {
	const struct td_flight *flight;
	struct td_table symbols, strings, variables, comms;
	const char *last_boot;	// see td_flight_instance
	struct td_table parts;	// where the kernel and each module were then
	struct td_error *error; // the first failure to read one, which then seems empty
};

// It borrows `tables`.
struct td_origin td_tables_origin(struct td_tables *tables);
void td_tables_deinit(struct td_tables *tables);

// Borrows `last_boot`, which is NULL for the boot that the flight describes.
void td_tables_set_boot(struct td_tables *tables, const char *last_boot);

// By pid, and by address.
const struct td_table *td_tables_comms(struct td_tables *tables);
const struct td_table *td_tables_symbols(struct td_tables *tables);

// From saved_cmdlines, or NULL.
const char *td_tables_comm(struct td_tables *tables, int32_t pid);
// 0 if there is no such symbol.
uint64_t td_tables_address_of(struct td_tables *tables, const char *name);
