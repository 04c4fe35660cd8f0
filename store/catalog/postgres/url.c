#include "store/catalog/postgres/url.h"

#include <string.h>

#include "base/text.h"

struct td_error *td_pg_check_url(const char *url)
{
	if (!td_starts_with(url, "postgresql://") && !td_starts_with(url, "postgres://"))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--catalog takes a URL such as postgresql://USER@HOST/DATABASE");
	// Otherwise libpq would take a part of the password for a host or a port, and quote it.
	const char *rest = strstr(url, "//") + 2, *at = strrchr(rest, '@');
	PQconninfoOption *parsed =
		!at || at == rest + strcspn(rest, "@/") ? PQconninfoParse(url, NULL) : NULL;
	if (!parsed)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"the URL of --catalog is malformed or has an unknown parameter; in a name or password, write @ as %%40, / as %%2F and %% as %%25");
	PQconninfoFree(parsed);
	return NULL;
}

PGconn *td_pg_open_url(const char *url)
{
	// The URL overrides what comes before it.
	const char *const settings[][2] = {
		{ "connect_timeout", "5" },
		// The system's default of two hours is longer than a NAT remembers a connection.
		{ "keepalives_idle", "15" },
		{ "keepalives_interval", "5" },
		{ "keepalives_count", "3" },
		{ "target_session_attrs", "read-write" },
		{ "fallback_application_name", "tracedepot " TD_VERSION },
		{ "dbname", url },
		{ "client_encoding", "UTF8" },
	};
	const char *names[TD_COUNT(settings) + 1] = { 0 }, *values[TD_COUNT(names)] = { 0 };
	for (size_t i = 0; i < TD_COUNT(settings); i++) {
		names[i] = settings[i][0];
		values[i] = settings[i][1];
	}
	return PQconnectdbParams(names, values, 1);
}
