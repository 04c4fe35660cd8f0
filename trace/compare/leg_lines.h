// Finds where two legs parted, when they cannot be compared choice by choice: the builds differ in
// their function, or a library's inlined code has led them apart. The order of instructions then
// says little. But a leg went another way if it ran a line that the other did not, though the other
// build has that line, or if it went round a loop more often.
#pragma once

#include "trace/compare/legs.h"

// `ret` stays as it is if they do not show a parting.
TD_MUST_USE struct td_error *td_legs_compare_lines(const struct td_path *here,
						   const struct td_path *there,
						   struct td_parting *ret);

// For legs that end in different moves, though their lines do not show where they parted.
TD_MUST_USE struct td_error *td_legs_find_last_choice(const struct td_path *here,
						      const struct td_path *there,
						      struct td_parting *ret);

// Whether the leg's last line has no code in the build of the `other`, whose compiler may have
// found that it does nothing.
bool td_leg_ends_in_lost_line(const struct td_path *path, const struct td_path *other);
