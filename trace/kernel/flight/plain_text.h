// Undoes what editors, terminals and Windows do to the kernel's text files.
#pragma once

#include "base/file.h"

enum td_line_blanks { TD_KEEP_BLANKS, TD_TRIM_LINES };

// A new string in UTF-8 without a byte-order mark, in which each line ends in LF alone.
TD_MUST_USE struct td_error *td_plain_text(struct td_bytes text, enum td_line_blanks blanks,
					   char **ret);
