// What a trace and its modules remember of the token that sent them.
#pragma once

#include <stdbool.h>

// The start of a secret. Unlike a name, it never passes to another token.
struct td_token_id {
	char text[20];
};

// Who sends an upload. All zeroes is someone with every right.
struct td_uploader {
	struct td_token_id token; // empty unless it has the scope `upload`
	bool is_confined;	  // the upload must not touch the traces of others
};
