#include "store/tokens.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "store/core/state.h"

// A secret is this prefix, for scanners that look for leaks, and 64 random hex digits. Its start
// finds the row, so that the database's timing depends on nothing else of it.
#define PREFIX "td_"
#define RANDOM_BYTES 32
#define SELECTOR_FORMAT "%.19s"

#define COLUMNS "name, scopes, created_at_ms, expires_at_ms, revoked_at_ms, digest, selector"

const char *td_scope_name(enum td_scope scope)
{
	static const char *const names[] = {
		[TD_SCOPE_READ] = "read",	[TD_SCOPE_WRITE] = "write",
		[TD_SCOPE_COLLECT] = "collect", [TD_SCOPE_ADMIN] = "admin",
		[TD_SCOPE_UPLOAD] = "upload",	[TD_SCOPE_MEMORY] = "memory",
		[TD_SCOPE_ANY] = "any",		[TD_SCOPE_PUBLIC] = NULL,
	};
	return names[scope];
}

bool td_token_allows(const struct td_token *token, enum td_scope scope)
{
	return scope > TD_SCOPE_COUNT || token->scopes & (1U << scope | 1U << TD_SCOPE_ADMIN);
}

bool td_token_has_expired(const struct td_token *token)
{
	return token->expires_at_ms && token->expires_at_ms <= td_wall_clock_ms();
}

struct td_error *td_token_set_name(struct td_token *token, const char *name)
{
	size_t length = 0;
	while (isalnum((unsigned char)name[length]) ||
	       (length && name[length] && strchr("._-@", name[length])))
		length++;
	if (!length || name[length] || length >= sizeof(token->name))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"a token's name is a letter or digit and up to 63 more or \"._-@\", not '%s'",
			name);
	memcpy(token->name, name, length + 1);
	return NULL;
}

struct td_error *td_token_add_scopes(struct td_token *token, const char *names)
{
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(names));
	for (char *rest = copy, *name; (name = strtok_r(rest, ", ", &rest));) {
		enum td_scope scope = 0;
		while (scope < TD_SCOPE_COUNT && !td_text_equal(name, td_scope_name(scope)))
			scope++;
		if (scope == TD_SCOPE_COUNT)
			return td_error_new(
				TD_BAD_ARGUMENT,
				"unknown scope '%s': the scopes are read, write, upload, collect and admin",
				name);
		token->scopes |= 1U << scope;
	}
	return NULL;
}

// What the catalog knows of a secret. With 192 unknown random bits, a slow hash would add nothing.
struct fingerprint {
	char selector[20];
	struct td_digest digest;
};

static struct td_error *take_fingerprint(const char *secret, struct fingerprint *ret)
{
	snprintf(ret->selector, sizeof(ret->selector), SELECTOR_FORMAT, secret);
	return td_hash_bytes(secret, strlen(secret), &ret->digest);
}

struct td_error *td_tokens_create(struct td_db *db, const struct td_token *token,
				  struct td_secret *ret)
{
	*ret = (struct td_secret){ PREFIX };
	TD_TRY(td_random_hex(RANDOM_BYTES, ret->text + strlen(PREFIX)));
	struct fingerprint print;
	TD_TRY(take_fingerprint(ret->text, &print));

	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	td_sql_run(&tx,
		   "DELETE FROM tokens WHERE name = $1"
		   " AND (revoked_at_ms IS NOT NULL OR expires_at_ms <= $2)",
		   td_sql_text(token->name), td_sql_int(token->created_at_ms));
	if (!td_sql_run(
		    &tx,
		    "INSERT INTO tokens (" COLUMNS ")"
		    " VALUES ($1, $2, $3, $4, NULL, $5, $6) ON CONFLICT (name) DO NOTHING RETURNING 1",
		    td_sql_text(token->name), td_sql_int(token->scopes),
		    td_sql_int(token->created_at_ms),
		    td_sql_int_if(token->expires_at_ms, token->expires_at_ms),
		    td_sql_text(print.digest.hex), td_sql_text(print.selector)))
		td_tx_fail(
			&tx,
			td_error_new(
				TD_CONFLICT,
				"there is a token named '%s': revoke it first, or choose another name",
				token->name));
	return td_tx_commit(&tx);
}

struct td_error *td_tokens_revoke(struct td_db *db, const char *name)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	if (!td_sql_run(&tx,
			"UPDATE tokens SET revoked_at_ms = COALESCE(revoked_at_ms, $2)"
			" WHERE name = $1 RETURNING 1",
			td_sql_text(name), td_sql_int(td_wall_clock_ms())))
		td_tx_fail(
			&tx,
			td_error_new(
				TD_NOT_FOUND,
				"there is no token named '%s': 'tracedepot token list' shows the names",
				name));
	return td_tx_commit(&tx);
}

struct td_error *td_tokens_reset(struct td_db *db)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	td_sql_run(&tx, "DELETE FROM tokens");
	return td_tx_commit(&tx);
}

static struct td_token read_token(const struct td_row *row)
{
	struct td_token token = { .scopes = (unsigned)td_row_u64(row, 1),
				  .created_at_ms = td_row_i64(row, 2),
				  .expires_at_ms = td_row_i64(row, 3),
				  .revoked_at_ms = td_row_i64(row, 4) };
	snprintf(token.name, sizeof(token.name), "%s", td_row_text(row, 0));
	snprintf(token.id.text, sizeof(token.id.text), "%s", td_row_text(row, 6));
	return token;
}

struct td_error *td_tokens_list(struct td_db *db, struct td_token_list *ret)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
	td_sql_each(row, &tx, "SELECT " COLUMNS " FROM tokens ORDER BY name")
		td_tx_fail(&tx, td_vec_push(&ret->tokens, read_token(&row)));
	return td_tx_commit(&tx);
}

void td_token_list_deinit(struct td_token_list *list)
{
	td_vec_free(&list->tokens);
}

static bool is_well_formed(const char *secret)
{
	struct td_digest digits;
	return secret && td_starts_with(secret, PREFIX) &&
	       td_digest_parse(secret + strlen(PREFIX), &digits);
}

static void find_token(struct td_tx *tx, const char *secret, struct td_token *ret)
{
	struct fingerprint print;
	td_tx_fail(tx, take_fingerprint(secret, &print));
	td_sql_each(row, tx, "SELECT " COLUMNS " FROM tokens WHERE selector = $1",
		    td_sql_text(print.selector))
	{
		struct td_digest stored;
		if (td_digest_parse(td_row_text(&row, 5), &stored) &&
		    td_digest_equal_in_constant_time(&stored, &print.digest))
			*ret = read_token(&row);
	}
}

struct td_error *td_store_identify(struct td_store *store, const char *secret,
				   struct td_identity *ret)
{
	*ret = (struct td_identity){ 0 };
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_PEEK);
	if (is_well_formed(secret))
		find_token(&tx, secret, &ret->token);
	ret->needs_token = *ret->token.name || td_sql_run(&tx, "SELECT 1 FROM tokens LIMIT 1");
	return td_tx_commit(&tx);
}

struct td_error *td_store_is_uploader(struct td_store *store, const char *trace_id,
				      const struct td_token_id *token, bool *ret)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_PEEK);
	*ret = td_sql_run(&tx, "SELECT 1 FROM traces WHERE id = $1 AND uploader = $2",
			  td_sql_text(trace_id), td_sql_text(token->text));
	return td_tx_commit(&tx);
}
