// The files of web/, which are compiled in. They hold no trace's data, so they need no token.
#include "api/http/asset.h"
#include "api/http/reply.h"
#include "base/text.h"

// Trusted Types make the browser refuse innerHTML and its like, so text can never become markup.
static const char policy[] =
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	"require-trusted-types-for 'script'; trusted-types 'none'";

static const struct {
	const char *suffix, *type;
} media_types[] = {
	{ ".html", "text/html; charset=utf-8" },
	{ ".js", "text/javascript; charset=utf-8" },
	{ ".css", "text/css; charset=utf-8" },
	{ ".svg", "image/svg+xml" },
};

static const char *media_type(const char *path)
{
	for (size_t i = 0; i < TD_COUNT(media_types); i++)
		if (td_ends_with(path, media_types[i].suffix))
			return media_types[i].type;
	return TD_MEDIA_BYTES;
}

static struct td_error *get_file(struct td_request *request)
{
	const char *name = td_request_segment(request, "path") ?: "index.html";
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("web/%s", name));
	const struct td_asset *asset = td_asset_find(path);
	if (!asset)
		return td_error_new(TD_NOT_FOUND, "the dashboard has no file %.200s: it is at /",
				    name);
	TD_TRY(td_reply_asset(request, media_type(path), asset));
	TD_TRY(td_reply_header(request, "Referrer-Policy", "same-origin"));
	return td_reply_header(request, "Content-Security-Policy", "%s", policy);
}

const struct td_route td_dashboard_routes[] = {
	{ "GET", "/", TD_SCOPE_PUBLIC, .handler = get_file },
	{ "GET", "/ui/{path}", TD_SCOPE_PUBLIC, .handler = get_file },
	{ 0 },
};
