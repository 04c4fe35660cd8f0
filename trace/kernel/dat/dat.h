// trace.dat, the file of trace-cmd and KernelShark: see trace-cmd.dat.v6(5) and
// trace-cmd.dat.v7(5).
//
// libtracecmd 1.2 is not used. Its public interface gives decoded records and parsed formats, but
// neither the pages nor the texts that a flight recorder is made of; it unpacks compressed data
// under /tmp, which a worker cannot reach; and it has no public writer. The tests compare with
// trace-cmd in both directions.
#pragma once

#include "base/writer.h"
#include "trace/bundle/bundle.h"
#include "trace/kernel/flight/flight.h"

// `head` is the start of a file: 10 bytes are enough.
bool td_dat_recognise(struct td_bytes head);

// Reads version 6 or 7. Pages that are cut off or cannot be unpacked are left out, with a warning;
// other damage fails with TD_INVALID. `fd` may be closed afterwards. `ret` starts empty, and is
// the caller's to deinitialise in any case.
TD_MUST_USE struct td_error *td_dat_read(int fd, struct td_warnings *warnings,
					 struct td_flight *ret);

// Writes version 6, which every release of both tools reads. The caller finishes `out`.
TD_MUST_USE struct td_error *td_dat_write(const struct td_flight *flight, struct td_writer *out);
