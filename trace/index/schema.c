#include "trace/index/schema.h"

// Threads, tracks and modules go by their numbers. Addresses are the file's own, passed through
// td_index_address_key(). Nothing depends on the order in which blocks were discovered.
const char td_index_schema[] =
	// One row. `description` is the bundle as it was indexed, with the modules it had then.
	"CREATE TABLE trace (version, main_thread, forces_libipt, description);"

	"CREATE TABLE threads (id INTEGER PRIMARY KEY, pid, tid, instructions, errors, name);"
	"CREATE INDEX threads_by_tid ON threads (tid);"

	// See struct td_piece.
	"CREATE TABLE pieces (thread, start, number, count, errors, tsc, continues, track, psb,"
	" block_from, block_to, mark_from, mark_to, zone,"
	" PRIMARY KEY (thread, start, number)) WITHOUT ROWID;"

	// Task `tid` ran these instructions of the thread whose tid is `thread`. TD_NONE stands for
	// what is unknown. `tsc` only orders the rows, and is passed through the address key too.
	"CREATE TABLE turns (thread, start, count, tsc, cpu, pid, tid);"
	"CREATE INDEX turns_by_cpu ON turns (cpu, tsc);"
	"CREATE INDEX turns_by_pid ON turns (pid, tsc);"
	"CREATE INDEX turns_by_tid ON turns (tid, tsc);"

	// See arrays.h.
	"CREATE TABLE arrays (name PRIMARY KEY, items);"
	// The blocks that ran in one chunk. See block_counts.h.
	"CREATE TABLE zones (id INTEGER PRIMARY KEY, blocks);"

	// See stack/rows.h.
	"CREATE TABLE checkpoints (thread, start, floor, depth, era_start, complete, local_call, pause,"
	" pause_address, last_address, last_place, PRIMARY KEY (thread, start)) WITHOUT ROWID;"
	"CREATE TABLE frames (thread, class, start, level, count, kind, entered, module, entry,"
	" site_address, site_place, revealed_address, revealed_place, resume, landing,"
	" PRIMARY KEY (thread, class, start, level)) WITHOUT ROWID;"

	// Source positions, for the code that ran. `inlining` is the innermost level, or 0.
	"CREATE TABLE files (id INTEGER PRIMARY KEY, path);"
	"CREATE TABLE inlinings (id INTEGER PRIMARY KEY, parent, call_file, call_line, function);"
	"CREATE TABLE lines (module, start, size, file, line, inlining,"
	" PRIMARY KEY (module, start)) WITHOUT ROWID;";
