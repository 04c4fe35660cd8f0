#include "api/access/guard.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

static size_t name_length(const char *text)
{
	if (*text == '[') {
		size_t length = 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
		return text[length] == ']' ? length + 1 : 0;
	}
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) ||
	       (text[length] && strchr("-._", text[length])))
		length++;
	return length;
}

static bool parse_authority(const char *text, struct td_authority *ret)
{
	size_t length = name_length(text);
	const char *rest = text + length;
	// A final dot names the same host.
	if (length && text[length - 1] == '.')
		length--;
	uint64_t port = 0;
	if (!length || length >= sizeof(ret->name) || *text == '.' ||
	    (*rest && (*rest != ':' || !td_parse_u64(rest + 1, 10, &port) || port > UINT16_MAX)))
		return false;
	// Behind a proxy the scheme is unknown, and so is which port goes without saying.
	*ret = (struct td_authority){ .port = port == 80 || port == 443 ? 0 : (unsigned)port };
	for (size_t i = 0; i < length; i++)
		ret->name[i] = (char)tolower((unsigned char)text[i]);
	return true;
}

static bool parse_origin(const char *text, struct td_authority *ret)
{
	return (td_starts_with(text, "http://") || td_starts_with(text, "https://")) &&
	       parse_authority(strchr(text, '/') + 2, ret);
}

void td_guard_listen_on(struct td_guard *guard, const char *address)
{
	parse_authority(address, &guard->listening);
}

struct td_error *td_guard_allow(struct td_guard *guard, const char *host)
{
	struct td_authority authority;
	if (!parse_authority(host, &authority))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--allow-host takes one NAME or NAME:PORT, such as traces.example.com, not '%s'",
			host);
	return td_vec_push(&guard->allowed, authority);
}

struct td_error *td_guard_allow_origin(struct td_guard *guard, const char *origin)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, strndup(origin, strlen(origin) - td_ends_with(origin, "/")));
	for (char *c = text; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	struct td_authority page;
	if (!parse_origin(text, &page))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--allow-origin takes one site with its scheme and no path, such as https://ci.example.com, not '%s'",
			origin);
	// Browsers leave the scheme's own port out.
	if (td_ends_with(text, td_starts_with(text, "https") ? ":443" : ":80"))
		*strrchr(text, ':') = '\0';
	uint32_t number;
	return td_names_intern(&guard->cors.origins, text, &number);
}

// No other site's DNS has a say in these.
static bool is_address_or_localhost(const char *name)
{
	struct in_addr address;
	return *name == '[' || inet_pton(AF_INET, name, &address) == 1 ||
	       td_text_equal(name, "localhost") || td_ends_with(name, ".localhost");
}

static bool is_our_name(const struct td_guard *guard, const char *name)
{
	td_vec_each (allowed, &guard->allowed)
		if (td_text_equal(name, allowed->name))
			return true;
	return is_address_or_localhost(name) || td_text_equal(name, guard->listening.name);
}

static bool same_authority(const struct td_authority *a, const struct td_authority *b)
{
	return td_text_equal(a->name, b->name) && a->port == b->port;
}

// A proxy may replace Host, so an allowed name counts too.
static bool is_our_page(const struct td_guard *guard, const struct td_authority *host,
			const char *origin)
{
	struct td_authority page;
	if (!parse_origin(origin, &page))
		return false;
	td_vec_each (allowed, &guard->allowed)
		if (same_authority(&page, allowed))
			return true;
	return same_authority(&page, host);
}

struct td_error *td_guard_check_host(const struct td_guard *guard, const char *host)
{
	struct td_authority asked = { 0 };
	if (host && !parse_authority(host, &asked))
		return td_error_new(TD_FORBIDDEN,
				    "the Host header must be NAME or NAME:PORT, not \"%.80s\"",
				    host);
	if (host && !is_our_name(guard, asked.name))
		return td_error_new(
			TD_FORBIDDEN,
			"the Host \"%s\" is not a name of this server: use its IP address or, if the name is yours, start it with --allow-host %s",
			asked.name, asked.name);
	return NULL;
}

struct td_error *td_guard_check_origin(const struct td_guard *guard, const char *host,
				       const char *origin)
{
	struct td_authority asked = { 0 };
	if (host)
		parse_authority(host, &asked);
	if (origin && !is_our_page(guard, &asked, origin))
		return td_error_new(
			TD_FORBIDDEN,
			"the Origin \"%.80s\" is another site, whose pages may not use this server unless --allow-origin names it; if it is a proxy for this server, name it with --allow-host",
			origin);
	return NULL;
}

void td_guard_deinit(struct td_guard *guard)
{
	td_vec_free(&guard->allowed);
	td_names_deinit(&guard->cors.origins);
}
