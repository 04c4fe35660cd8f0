#include "store/blobs/s3/http.h"

#include <ctype.h>
#include <sys/socket.h>

#include "base/text.h"

#define CONNECT_TIMEOUT_MS 3000L

// The commands that the daemon runs for collections must not inherit a connection.
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
	(void)context, (void)purpose;
	return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

struct td_error *td_s3_add_header(struct curl_slist **list, const char *name, const char *value)
{
	TD_AUTO_FREE char *line = NULL;
	TD_TRY_ALLOC(line, td_format("%s: %s", name, value));
	struct curl_slist *longer;
	TD_TRY_ALLOC(longer, curl_slist_append(*list, line));
	*list = longer;
	return NULL;
}

struct td_error *td_s3_set_url(CURL *curl, const char *url, const char *ca_bundle)
{
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "tracedepot/" TD_VERSION);
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	if (curl_easy_setopt(curl, CURLOPT_URL, url) ||
	    (ca_bundle && (curl_easy_setopt(curl, CURLOPT_CAINFO, ca_bundle) ||
			   curl_easy_setopt(curl, CURLOPT_CAPATH, NULL))))
		return td_error_no_memory();
	return NULL;
}

void td_s3_write_escaped(struct td_writer *out, const char *text)
{
	for (const char *c = text; *c; c++)
		td_writef(out, isalnum((uint8_t)*c) || strchr("-._~", *c) ? "%c" : "%%%02X",
			  (uint8_t)*c);
}
