// What code lay where, and when, in the processes of a translated command.
#pragma once

#include "collector/software/snapshot.h"
#include "collector/translator/protocol.h"

// Thread-safe.
struct td_spaces;

// Call it before the command starts.
TD_MUST_USE struct td_error *td_spaces_new(struct td_spaces **ret);
void td_spaces_free(struct td_spaces *spaces);

// Takes a THREAD, EXEC, MAPPING, UNMAP or CODE message, in any order. `body` is the `size` bytes
// after its header, and may be in the ring: it is copied first. A message that makes no sense is
// dropped, with a warning on later snapshots.
TD_MUST_USE struct td_error *td_spaces_add(struct td_spaces *spaces, enum td_message_kind kind,
					   const void *body, size_t size);

// Stands for td_snapshot_finish(), after all threads were added, and may be called for any number
// of snapshots. Gives the bundle its modules, and each of its processes the mappings and exec
// times. `pids` leads from a message's `process` to the pid that the snapshot has for it.
TD_MUST_USE struct td_error *td_spaces_finish(struct td_spaces *spaces,
					      struct td_snapshot *snapshot,
					      const struct td_map *pids);
