// What requests for objects and for credentials have in common.
#pragma once

#include <curl/curl.h>

#include "base/writer.h"

TD_DEFINE_CLEANUP(struct curl_slist, curl_slist_free_all)

// Also says how to connect. No redirect is followed. `ca_bundle` may be NULL.
TD_MUST_USE struct td_error *td_s3_set_url(CURL *curl, const char *url, const char *ca_bundle);

TD_MUST_USE struct td_error *td_s3_add_header(struct curl_slist **list, const char *name,
					      const char *value);

// Writes a value for a query or a form.
void td_s3_write_escaped(struct td_writer *out, const char *text);
