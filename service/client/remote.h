// How a subcommand finds its server, and a trace on it.
#pragma once

#include "service/client/client.h"
#include "service/options.h"

// Between a server's URL and a trace's id, as TD_TRACES_PATH is, but for a browser.
#define TD_DASHBOARD_PATH "/#/traces"

// Rows for a table of options.
// clang-format off
#define TD_ACCESS_OPTIONS \
	{ "token", "TOKEN", "a bearer token; TRACEDEPOT_TOKEN keeps it out of `ps`" }, \
	{ "cacert", "FILE", "trust the certificates in this PEM file for HTTPS" }
#define TD_REMOTE_OPTIONS \
	{ "server", "URL", "the server", .fallback = "http://" TD_DEFAULT_ADDRESS, .letter = 's' }, \
	TD_ACCESS_OPTIONS
// clang-format on

TD_MUST_USE struct td_error *td_remote_open(const struct td_arguments *arguments,
					    struct td_client **ret);

// All zeroes is a closed one.
struct td_remote_trace {
	struct td_client *client;
	char *id; // letters and digits
};

// `reference` is an id, a unique start of one, or a trace's URL in the API or the dashboard. The
// token is only for the server that the options name, so a URL that leads elsewhere goes without
// it. Close `ret` even on failure.
TD_MUST_USE struct td_error *td_remote_trace_open(const struct td_arguments *arguments,
						  const char *reference,
						  struct td_remote_trace *ret);
void td_remote_trace_close(struct td_remote_trace *trace);

// The id for a `reference` to a second trace, which must be on the server of the first. The caller
// frees it.
TD_MUST_USE struct td_error *td_remote_find_other(const struct td_arguments *arguments,
						  const struct td_remote_trace *first,
						  const char *reference, char **ret);

// GETs /v1/traces/ID followed by `suffix`, such as "/threads". The caller puts the reply.
TD_MUST_USE struct td_error *td_remote_get(struct td_client *client, const char *id,
					   const char *suffix, struct json_object **ret);

// Says on standard error where the dashboard shows a trace.
void td_remote_print_link(struct td_client *client, const char *id);
