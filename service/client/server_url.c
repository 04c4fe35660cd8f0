#include "service/client/server_url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"

TD_DEFINE_CLEANUP(CURLU, curl_url_cleanup)
TD_DEFINE_CLEANUP(char, curl_free)

static bool is_loopback(const char *host)
{
	struct in_addr address;
	if (inet_pton(AF_INET, host, &address) == 1)
		return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
	return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

// Plain HTTP is assumed only where no token can cross a network in clear.
static const char *implied_scheme(const char *server)
{
	if (strstr(server, "://"))
		return "";
	size_t length = *server == '[' ? strcspn(server, "]") + 1 : strcspn(server, ":/");
	char host[INET6_ADDRSTRLEN];
	snprintf(host, sizeof(host), "%.*s", (int)length, server);
	return is_loopback(host) ? "http://" : "https://";
}

// Adds what people leave out of a server's URL, and drops what they copy with it.
static char *complete_url(const char *server)
{
	static const char *const extras[] = { "/", "/#", "/#/traces", TD_TRACES_PATH, "/v1" };
	const char *port = server + (*server == ':');
	char *url = *port && !port[strspn(port, "0123456789")] ?
			    td_format("http://127.0.0.1:%s", port) :
			    td_format("%s%s", implied_scheme(server), server);
	for (size_t i = 0; url && i < TD_COUNT(extras); i++)
		while (td_ends_with(url, extras[i]))
			url[strlen(url) - strlen(extras[i])] = '\0';
	return url;
}

// Takes the usual kind of URL without loading libcurl, which a test that passes has no other use
// for.
static bool take_plain_url(struct td_server_url *server)
{
	char host[256];
	int end = 0;
	if (sscanf(server->text, "http://%255[-.0-9a-z]%n", host, &end) < 1 &&
	    sscanf(server->text, "https://%255[-.0-9a-z]%n", host, &end) < 1)
		return false;
	const char *rest = server->text + end;
	uint64_t port;
	if (*rest &&
	    (*rest != ':' || !td_parse_u64(rest + 1, 10, &port) || !port || port > UINT16_MAX))
		return false;
	// libcurl knows more ways to write an address.
	if (!isalpha((unsigned char)*host) && inet_pton(AF_INET, host, &(struct in_addr){ 0 }) != 1)
		return false;
	server->is_loopback = is_loopback(host);
	return true;
}

struct td_error *td_server_url_read(const char *text, struct td_server_url *server)
{
	TD_TRY_ALLOC(server->text, complete_url(text));
	if (take_plain_url(server))
		return NULL;
	TD_CLEANUP(curl_url_cleanupp) CURLU *url = NULL;
	TD_CLEANUP(curl_freep) char *host = NULL;
	TD_CLEANUP(curl_freep) char *scheme = NULL;
	TD_TRY_ALLOC(url, curl_url());
	CURLUcode cause = curl_url_set(url, CURLUPART_URL, server->text, CURLU_DISALLOW_USER);
	if (cause == CURLUE_USER_NOT_ALLOWED)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"the server's URL cannot hold credentials: set TRACEDEPOT_TOKEN instead");
	if (cause || curl_url_get(url, CURLUPART_HOST, &host, 0) ||
	    curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) ||
	    (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0) ||
	    strpbrk(server->text, "?#"))
		return td_error_new(TD_BAD_ARGUMENT,
				    "'%s' is not a server's URL: give one such as http://%s", text,
				    TD_DEFAULT_ADDRESS);
	server->is_loopback = is_loopback(host);
	return NULL;
}
