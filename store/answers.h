// Replies that a worker computes and streams: queries and downloads.
#pragma once

#include "base/hash.h"
#include "base/json_get.h"
#include "store/store.h"
#include "store/worker/client/answer.h"
#include "trace/bundle/save.h"
#include "trace/questions/query.h"

struct td_tagged_answer {
	struct td_digest tag;	  // of all that the answer depends on
	struct td_answer *answer; // NULL if the caller knows that tag; no worker was asked then
};

// `known_tags` is a list as in If-None-Match, or NULL.
bool td_tag_is_known(const struct td_digest *tag, const char *known_tags);

struct td_store_query {
	const char *trace_id;
	const char *against_ids[TD_MAX_AGAINST]; // the other traces of a comparison
	size_t against_count;
	const char *name;	  // as for td_query_run()
	struct json_object *args; // likewise; borrowed
	uint64_t revision;	  // the one that the caller expects, or 0 for any
	const char *known_tags;
	int client_fd;
};

// Fails with TD_CONFLICT if the trace has no index, or another revision.
TD_MUST_USE struct td_error *td_store_ask(struct td_store *store,
					  const struct td_store_query *question,
					  struct td_tagged_answer *ret);

// A self-contained archive of the trace. Only a part of it needs an index.
TD_MUST_USE struct td_error *td_store_save(struct td_store *store, const char *id,
					   const struct td_save_options *options,
					   const char *known_tags, int client_fd,
					   struct td_tagged_answer *ret);
