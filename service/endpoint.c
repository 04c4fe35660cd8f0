#include "service/endpoint.h"

#include "base/file.h"
#include "service/location.h"
#include "store/admin/offline.h"
#include "store/tokens.h"

static struct td_error *set_up_guard(const struct td_arguments *arguments, struct td_guard *guard)
{
	td_guard_listen_on(guard, td_option_text(arguments, "listen"));
	const char *item;
	for (size_t i = 0; (item = td_option_item(arguments, "allow-host", i)); i++)
		TD_TRY(td_guard_allow(guard, item));
	for (size_t i = 0; (item = td_option_item(arguments, "allow-origin", i)); i++)
		TD_TRY(td_guard_allow_origin(guard, item));
	return NULL;
}

static struct td_error *set_up_tls(const struct td_arguments *arguments, struct td_tls *tls)
{
	const char *certificate = td_option_text(arguments, "tls-cert");
	const char *key = td_option_text(arguments, "tls-key");
	if (!certificate != !key)
		return td_error_new(TD_BAD_ARGUMENT, "TLS needs both --tls-cert and --tls-key");
	return key ? td_tls_load(certificate, key, tls) : NULL;
}

static struct td_error *require_tokens(const struct td_arguments *arguments, const char *address)
{
	struct td_location location;
	TD_TRY(td_option_location(arguments, &location));
	TD_CLEANUP(td_offline_closep) struct td_offline *offline = NULL;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_offline_open(&location, TD_OFFLINE_EXISTING, &offline);
	if (err && err->code != TD_NOT_FOUND)
		return TD_TAKE(err);
	TD_CLEANUP(td_token_list_deinit) struct td_token_list list = { 0 };
	if (offline)
		TD_TRY(td_tokens_list(offline->db, &list));
	if (!list.tokens.count)
		return td_error_new(
			TD_FORBIDDEN,
			"will not listen on %s without a token, since anyone who reaches it could read and delete every trace: listen on loopback, or first run 'tracedepot token create %s %s --name NAME --scope admin'",
			address, location.catalog_url ? "--catalog" : "--data",
			location.catalog_url ? "URL" : location.data_path);
	return NULL;
}

struct td_error *td_endpoint_open(const struct td_arguments *arguments, struct td_endpoint *ret)
{
	TD_TRY(set_up_guard(arguments, &ret->guard));
	TD_TRY(set_up_tls(arguments, &ret->tls));
	const char *address = td_option_text(arguments, "listen");
	TD_TRY(td_listener_resolve(address, &ret->listener));
	ret->guard.is_public = !td_listener_is_loopback(&ret->listener);
	if (ret->guard.is_public)
		TD_TRY(require_tokens(arguments, address));
	if (ret->guard.is_public && !ret->tls.key && !td_option_flag(arguments, "behind-tls-proxy"))
		return td_error_new(
			TD_FORBIDDEN,
			"will not serve plain HTTP on %s, since tokens and traces would cross the network in clear: give --tls-cert and --tls-key or, if other hosts reach it only through a proxy that does TLS, --behind-tls-proxy (TRACEDEPOT_BEHIND_TLS_PROXY=true)",
			address);
	return td_listener_open(&ret->listener, ret->tls.key ? "https" : "http");
}

void td_endpoint_deinit(struct td_endpoint *endpoint)
{
	td_closep(&endpoint->listener.fd);
	td_tls_deinit(&endpoint->tls);
	td_guard_deinit(&endpoint->guard);
}
