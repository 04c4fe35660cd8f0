// The atlases (trace/symbols/atlas/atlas.h) of the modules that trace after trace has, so that no
// worker reads their symbols and DWARF again. They are kept in memory. Thread-safe.
//
// An atlas goes by the digests of a module's files, never by a build id, which an upload can claim.
// A new worker makes it, which has seen nothing but those files.
#pragma once

#include "store/worker/client/calls.h"

struct td_atlases;

TD_MUST_USE struct td_error *td_atlases_new(struct td_atlases **ret);
void td_atlases_free(struct td_atlases *atlases);

// Gives a file that cannot be changed, or -1. If it `counts`, asking a few times makes one due.
TD_MUST_USE struct td_error *td_atlases_open(struct td_atlases *atlases,
					     const struct td_module_key *key, bool counts,
					     int *ret_fd);

// Makes those that are due, unless another thread is at it. The caller's pool keeps no workers.
// A failure is logged, and that module goes without.
void td_atlases_make_due(struct td_atlases *atlases, const struct td_caller *caller);
