// Confines a worker, so that a bug in a parser gives an upload little to work with.
#pragma once

#include "base/error.h"
#include "store/worker/protocol/confinement.h"

// From now on the process can compute, start threads, use the descriptors that it has or is sent,
// and keep plain files in `folder_fd`, which becomes its working folder and TMPDIR. With -1 it can
// open no file at all. It must have one thread. What the kernel does not offer is left out.
//
// A system call that is not allowed fails with ENOSYS, and a path elsewhere with EACCES.
TD_MUST_USE struct td_error *td_sandbox_enter(int folder_fd);
