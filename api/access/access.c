#include "api/access/access.h"

#include "base/text.h"
#include <strings.h>

#include "api/access/cors.h"
#include "api/http/reply.h"
#include "api/http/router.h"
#include "api/http/timestamp.h"

#define SCHEME "Bearer "
#define CHALLENGE SCHEME "realm=\"tracedepot\""

// NULL if there is none.
static const char *secret_of(const struct td_request *request)
{
	const char *header = td_request_header(request, "Authorization");
	if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
		return NULL;
	header += strlen(SCHEME);
	return header + strspn(header, " ");
}

bool td_access_allows(const struct td_request *request, enum td_scope scope)
{
	return !request->identity.needs_token || td_token_allows(&request->identity.token, scope);
}

struct td_error *td_access_require(struct td_request *request, enum td_scope scope,
				   const char *remedy)
{
	const struct td_token *token = &request->identity.token;
	if (td_access_allows(request, scope))
		return NULL;
	request->lacked_scope = td_scope_name(scope);
	return td_error_new(TD_FORBIDDEN, "the token '%s' lacks the scope '%s': %s", token->name,
			    request->lacked_scope, remedy);
}

struct td_error *td_access_require_for_trace(struct td_request *request, enum td_scope scope,
					     const char *trace_id)
{
	const struct td_token *token = &request->identity.token;
	if (td_token_allows(token, scope) || !td_token_allows(token, TD_SCOPE_UPLOAD))
		return td_access_require(request, scope, "use one that has it");
	bool is_own = false;
	TD_TRY(td_store_is_uploader(request->store, trace_id, &token->id, &is_own));
	return is_own ? NULL :
			td_access_require(request, scope,
					  "'upload' reaches only the traces that this token sent");
}

struct td_uploader td_access_uploader(const struct td_request *request)
{
	const struct td_token *token = &request->identity.token;
	if (!td_token_allows(token, TD_SCOPE_UPLOAD))
		return (struct td_uploader){ 0 };
	return (struct td_uploader){ token->id, !td_token_allows(token, TD_SCOPE_WRITE) };
}

static struct td_error *check_scope(struct td_request *request)
{
	const struct td_route *route = request->route;
	if (route->admits_uploaders && td_token_allows(&request->identity.token, TD_SCOPE_UPLOAD)) {
		const char *id = td_request_segment(request, "id");
		return id ? td_access_require_for_trace(request, route->scope, id) : NULL;
	}
	return td_access_require(request, route->scope, "use one that has it");
}

static struct td_error *check_token(struct td_request *request)
{
	const struct td_token *token = &request->identity.token;
	if (!secret_of(request))
		return td_error_new(
			TD_UNAUTHORIZED,
			"this server needs a token: send \"Authorization: Bearer TOKEN\", or set TRACEDEPOT_TOKEN for the tracedepot command");
	if (!*token->name)
		return td_error_new(
			TD_UNAUTHORIZED,
			"this server does not know the token: check that it is whole, or have one made with 'tracedepot token create'");
	if (token->revoked_at_ms || td_token_has_expired(token))
		return td_error_new(
			TD_UNAUTHORIZED,
			"the token '%s' %s: have one made with 'tracedepot token create'",
			token->name, token->revoked_at_ms ? "was revoked" : "has expired");
	return check_scope(request);
}

// A proxy can open a loopback port to everyone. With --allow-host, the operator knows of it.
static struct td_error *check_proxy(const struct td_guard *guard, const struct td_request *request)
{
	static const char *const marks[] = { "Forwarded", "X-Forwarded-For", "X-Real-IP" };
	for (size_t i = 0; i < TD_COUNT(marks) && !guard->allowed.count; i++)
		if (td_request_header(request, marks[i]))
			return td_error_new(
				TD_FORBIDDEN,
				"this request came through a proxy, and the server has no tokens: make one with 'tracedepot token create' or, if the proxy checks who asks, name it with --allow-host");
	return NULL;
}

struct td_error *td_access_admit(const struct td_guard *guard, struct td_request *request,
				 const char *method, const char *path)
{
	struct td_identity *identity = &request->identity;
	const char *host = td_request_header(request, "Host");
	TD_CLEANUP(td_error_freep)
	struct td_error *foreign = td_guard_check_host(guard, host) ?: check_proxy(guard, request);
	// Health must answer even if the catalog does not, so it is asked only where that matters,
	// and its failure waits for the route.
	TD_CLEANUP(td_error_freep) struct td_error *unidentified = NULL;
	if (!td_text_equal(path, "/healthz") || (foreign && !guard->is_public))
		unidentified = td_store_identify(request->store, secret_of(request), identity);
	identity->needs_token |= guard->is_public || unidentified;

	// A page that takes over a name of ours still has no token.
	if (foreign && !identity->needs_token)
		return TD_TAKE(foreign);
	if (!td_cors_origin(&guard->cors, request))
		TD_TRY(td_guard_check_origin(guard, host, td_request_header(request, "Origin")));
	else if (td_cors_is_preflight(request, method))
		return td_cors_reply_preflight(request);

	TD_TRY(td_router_match(request, method, path));
	if (!request->route || request->route->scope == TD_SCOPE_PUBLIC || !identity->needs_token)
		return NULL;
	return TD_TAKE(unidentified) ?: check_token(request);
}

// As RFC 6750 has it.
static struct td_error *add_challenge(struct td_request *request)
{
	if (request->status == 401)
		return td_reply_header(request, "WWW-Authenticate", CHALLENGE "%s",
				       secret_of(request) ? ", error=\"invalid_token\"" : "");
	if (request->status == 403 && request->lacked_scope)
		return td_reply_header(request, "WWW-Authenticate",
				       CHALLENGE ", error=\"insufficient_scope\", scope=\"%s\"",
				       request->lacked_scope);
	return NULL;
}

struct td_error *td_access_finish_reply(const struct td_guard *guard, struct td_request *request)
{
	TD_TRY(add_challenge(request));
	return td_cors_finish_reply(&guard->cors, request);
}

static struct td_error *get_access(struct td_request *request)
{
	const struct td_token *token = &request->identity.token;
	bool has_token = request->identity.needs_token;
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "tokenName", has_token ? token->name : NULL);
	td_json_begin_array(&json, "scopes");
	for (enum td_scope scope = 0; scope < TD_SCOPE_COUNT; scope++)
		if (td_access_allows(request, scope))
			td_json_string(&json, NULL, td_scope_name(scope));
	td_json_end_array(&json);
	td_json_timestamp(&json, "expiresAt", token->expires_at_ms);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}

const struct td_route td_access_routes[] = {
	{ "GET", "/v1/access", TD_SCOPE_ANY, .handler = get_access },
	{ 0 },
};
