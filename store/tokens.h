// Bearer tokens. The catalog holds their hashes, and is asked each time, so that a change by any
// process counts at once.
//
// A repository is protected from its first token on. Revoked and expired ones stay on record, so
// that losing the last one locks it and does not open it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"
#include "store/model/uploader.h"

struct td_db;
struct td_store;

// The catalog keeps these numbers.
enum td_scope {
	TD_SCOPE_READ,
	TD_SCOPE_WRITE,
	TD_SCOPE_COLLECT,
	TD_SCOPE_ADMIN, // implies the others
	TD_SCOPE_UPLOAD,
	TD_SCOPE_MEMORY,
	TD_SCOPE_COUNT,
	// Only routes have these.
	TD_SCOPE_ANY,	 // any token will do
	TD_SCOPE_PUBLIC, // none is needed
};

// NULL for TD_SCOPE_PUBLIC.
const char *td_scope_name(enum td_scope scope);

struct td_token {
	char name[65];
	struct td_token_id id;				     // set when it is read from the catalog
	unsigned scopes;				     // a bit for each
	int64_t created_at_ms, expires_at_ms, revoked_at_ms; // 0 for never
};

bool td_token_allows(const struct td_token *token, enum td_scope scope);
bool td_token_has_expired(const struct td_token *token);

// Both fail with TD_BAD_ARGUMENT. `names` are separated by commas.
TD_MUST_USE struct td_error *td_token_set_name(struct td_token *token, const char *name);
TD_MUST_USE struct td_error *td_token_add_scopes(struct td_token *token, const char *names);

struct td_secret {
	char text[68];
};

// It takes the place of a revoked or expired token of its name; a live one gives TD_CONFLICT.
TD_MUST_USE struct td_error *td_tokens_create(struct td_db *db, const struct td_token *token,
					      struct td_secret *ret);
TD_MUST_USE struct td_error *td_tokens_revoke(struct td_db *db, const char *name);
// Forgets every token, which ends the protection.
TD_MUST_USE struct td_error *td_tokens_reset(struct td_db *db);

struct td_token_list {
	TD_VEC(struct td_token) tokens;
};

// By name. Deinitialise `ret` even on failure.
TD_MUST_USE struct td_error *td_tokens_list(struct td_db *db, struct td_token_list *ret);
void td_token_list_deinit(struct td_token_list *list);

struct td_identity {
	bool needs_token;      // the repository is protected
	struct td_token token; // all zeroes for an unknown secret; may be revoked or expired
};

// False for an unknown trace.
TD_MUST_USE struct td_error *td_store_is_uploader(struct td_store *store, const char *trace_id,
						  const struct td_token_id *token, bool *ret);

// `secret` is a client's text, or NULL.
TD_MUST_USE struct td_error *td_store_identify(struct td_store *store, const char *secret,
					       struct td_identity *ret);
