// tracedepot token
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/writer.h"
#include "service/commands/commands.h"
#include "service/location.h"
#include "service/output/print.h"
#include "store/admin/offline.h"
#include "store/repository/reserve.h"
#include "store/tokens.h"

#define MAX_LIFETIME_MS (UINT64_C(36500) * 24 * 60 * 60 * 1000)
#define ROW_FORMAT "%-*s  %-7s  %-16s  %-16s  %s"

static struct td_error *open_data(const struct td_arguments *arguments, enum td_offline_mode mode,
				  struct td_offline **ret)
{
	struct td_location location;
	TD_TRY(td_option_location(arguments, &location));
	return td_offline_open(&location, mode, ret);
}

static struct td_error *read_name(const struct td_arguments *arguments, struct td_token *token)
{
	const char *name = arguments->operands.count > 1 ? arguments->operands.items[1] :
							   td_option_text(arguments, "name");
	if (!name)
		return td_error_new(TD_BAD_ARGUMENT, "name the token, as in --name ci");
	return td_token_set_name(token, name);
}

static struct td_error *read_token(const struct td_arguments *arguments, struct td_token *token)
{
	TD_TRY(read_name(arguments, token));
	const char *names;
	for (size_t i = 0; (names = td_option_item(arguments, "scope", i)); i++)
		TD_TRY(td_token_add_scopes(token, names));
	if (!token->scopes)
		return td_error_new(TD_BAD_ARGUMENT,
				    "say what the token may do, as in --scope read,write");
	uint64_t lifetime_ms = td_option_number(arguments, "expires");
	if (lifetime_ms > MAX_LIFETIME_MS)
		return td_error_new(TD_BAD_ARGUMENT,
				    "--expires is at most 36500d: leave it out for no expiry");
	token->created_at_ms = td_wall_clock_ms();
	token->expires_at_ms = lifetime_ms ? token->created_at_ms + (int64_t)lifetime_ms : 0;
	return NULL;
}

// For td_reserve_run(): a full disk must not keep a leaked token alive.
struct change {
	struct td_db *db;
	const struct td_token *token;
	struct td_secret *secret;
};

static struct td_error *write_creation(void *context)
{
	const struct change *change = context;
	return td_tokens_create(change->db, change->token, change->secret);
}

static struct td_error *write_revocation(void *context)
{
	const struct change *change = context;
	return td_tokens_revoke(change->db, change->token->name);
}

static struct td_error *write_reset(void *db)
{
	return td_tokens_reset(db);
}

static struct td_error *create(const struct td_arguments *arguments)
{
	struct td_token token = { 0 };
	TD_TRY(read_token(arguments, &token));
	TD_CLEANUP(td_offline_closep) struct td_offline *data = NULL;
	TD_TRY(open_data(arguments, TD_OFFLINE_CREATE, &data));
	struct td_secret secret;
	TD_TRY(td_reserve_run(data->folder_fd, write_creation,
			      &(struct change){ data->db, &token, &secret }));
	if (data->is_new)
		td_print(
			stderr,
			"This is a NEW repository: the token does nothing for a daemon that has run before.");
	// The folder is named, since a token in a mistyped one protects nothing.
	td_print(stderr, "Created '%s' for %s. Keep it now: it cannot be shown again.", token.name,
		 data->path ?: "the cluster");
	puts(secret.text);
	return NULL;
}

struct time_text {
	char text[32];
};

static struct time_text format_time(int64_t time_ms)
{
	struct time_text result = { "never" };
	struct tm utc;
	if (time_ms && gmtime_r(&(time_t){ time_ms / 1000 }, &utc))
		strftime(result.text, sizeof(result.text), "%FT%R", &utc);
	return result;
}

static struct td_error *print_row(const struct td_token *token, int name_width)
{
	TD_AUTO_WRITER struct td_writer scopes = { 0 };
	for (enum td_scope scope = 0; scope < TD_SCOPE_COUNT; scope++)
		if (token->scopes & 1U << scope)
			td_writef(&scopes, "%s%s", scopes.size ? "," : "", td_scope_name(scope));
	TD_TRY(td_writer_finish(&scopes));
	const char *state = td_token_has_expired(token) ? "expired" : "active";
	td_print(stdout, ROW_FORMAT, name_width, token->name,
		 token->revoked_at_ms ? "revoked" : state, format_time(token->created_at_ms).text,
		 format_time(token->expires_at_ms).text, scopes.data);
	return NULL;
}

static struct td_error *list(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_offline_closep) struct td_offline *data = NULL;
	TD_TRY(open_data(arguments, TD_OFFLINE_EXISTING, &data));
	TD_CLEANUP(td_token_list_deinit) struct td_token_list found = { 0 };
	TD_TRY(td_tokens_list(data->db, &found));
	if (!found.tokens.count) {
		td_print(stderr,
			 "There are no tokens, so the daemon serves anyone, on loopback only.");
		return NULL;
	}
	size_t width = strlen("NAME");
	td_vec_each (token, &found.tokens)
		width = TD_MAX(width, strlen(token->name));
	td_print(stdout, ROW_FORMAT, (int)width, "NAME", "STATE", "CREATED (UTC)", "EXPIRES (UTC)",
		 "SCOPES");
	td_vec_each (token, &found.tokens)
		TD_TRY(print_row(token, (int)width));
	return NULL;
}

static struct td_error *revoke_one(const struct td_arguments *arguments)
{
	struct td_token named = { 0 };
	TD_TRY(read_name(arguments, &named));
	TD_CLEANUP(td_offline_closep) struct td_offline *data = NULL;
	TD_TRY(open_data(arguments, TD_OFFLINE_EXISTING, &data));
	TD_TRY(td_reserve_run(data->folder_fd, write_revocation,
			      &(struct change){ data->db, &named }));
	td_print(stdout, "revoked %s", named.name);

	TD_CLEANUP(td_token_list_deinit) struct td_token_list left = { 0 };
	TD_TRY(td_tokens_list(data->db, &left));
	td_vec_each (token, &left.tokens)
		if (!token->revoked_at_ms && !td_token_has_expired(token))
			return NULL;
	td_print(stderr, "No active token is left, so nobody is let in until you create one.");
	return NULL;
}

static struct td_error *reset(const struct td_arguments *arguments)
{
	if (!td_option_flag(arguments, "all"))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"reset forgets every token, and lets in anyone who reaches a daemon on loopback: confirm with --all");
	TD_CLEANUP(td_offline_closep) struct td_offline *data = NULL;
	TD_TRY(open_data(arguments, TD_OFFLINE_EXISTING, &data));
	TD_TRY(td_reserve_run(data->folder_fd, write_reset, data->db));
	td_print(
		stdout,
		"There are no tokens now. A daemon on loopback serves anyone, and any other nobody.");
	return NULL;
}

static struct td_error *run_action(const struct td_arguments *arguments)
{
	static const struct {
		const char *name;
		struct td_error *(*run)(const struct td_arguments *arguments);
		bool takes_name;
	} actions[] = {
		{ "create", create, true },
		{ "list", list },
		{ "revoke", revoke_one, true },
		{ "reset", reset },
	};
	const char *const *words = arguments->operands.items;
	for (size_t i = 0; i < TD_COUNT(actions); i++) {
		if (!td_text_equal(words[0], actions[i].name))
			continue;
		if (arguments->operands.count > 1 && !actions[i].takes_name)
			return td_error_new(TD_BAD_ARGUMENT, "unexpected argument '%s'", words[1]);
		return actions[i].run(arguments);
	}
	return td_error_new(TD_BAD_ARGUMENT,
			    "unknown action '%s': use create, list, revoke or reset", words[0]);
}

static const struct td_option options[] = {
	{ "data", "DIR", "the daemon's data folder", .fallback = "data", .letter = 'd' },
	TD_CATALOG_OPTION,
	{ "name", "NAME", "who or what holds the token; the same as the operand" },
	{ "scope", "SCOPES", "for create: read, write, upload, memory, collect, admin",
	  TD_OPTION_LIST },
	{ "expires", "TIME", "for create: how long it lasts, such as 90d", TD_OPTION_LIFETIME },
	{ "all", NULL, "confirms a reset", TD_OPTION_FLAG },
	{ 0 },
};

const struct td_command td_token_command = {
	.name = "token",
	.operands = "create|list|revoke|reset [NAME]",
	.min_operands = 1,
	.max_operands = 2,
	.summary = "Create, list and revoke the tokens that let clients in",
	.details = "From the first token on, every request needs one. Changes count at once, also\n"
		   "for a daemon that is running. reset goes back to having no tokens.\n\n"
		   "  tracedepot token create --data data --name ci --scope upload\n",
	.options = options,
	.run = run_action,
};
