// A source file without its comments and white space.
#pragma once

#include "trace/replay/source_text.h"

// All zeroes is an empty one.
struct td_tokens {
	TD_VEC(uint64_t) keys;	 // equal for equal tokens
	TD_VEC(uint32_t) starts; // in `keys`: of each line, and then the end
};

// The name of `file` gives the language: C, C++, Rust or Go. In any other, each line that is not
// blank is one token.
TD_MUST_USE struct td_error *td_tokens_read(const char *file, const struct td_source_text *text,
					    struct td_tokens *tokens);
void td_tokens_deinit(struct td_tokens *tokens);
