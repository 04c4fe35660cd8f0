// Questions about an indexed trace. Each writes the body of its HTTP reply.
//
// To add one, define a td_question in a file of its own, and give it a row in table.c.
#pragma once

#include "base/json_get.h"
#include "base/parameter.h"
#include "base/writer.h"
#include "trace/bundle/files.h"

// How many other traces one question may name.
#define TD_MAX_AGAINST 16

// What a handler gets. A wrong argument must fail before anything is written.
struct td_query {
	struct td_trace *trace;	  // for `on_pt`
	struct td_kernel *kernel; // for `on_kernel`
	// The PT traces that the parameter "against" names, in its order.
	struct td_trace *against[TD_MAX_AGAINST];
	size_t against_count;
	// The request's parameters under their public names, already checked for type and range.
	// Those not given are absent. The segments of the path, such as "tid", are strings.
	struct json_object *args;
	struct td_writer *out; // the caller finishes it
};

struct td_question {
	const char *path; // "{id}" is the trace
	// May be NULL. "against", if it is among them, takes a trace's id, or several if repeated.
	const struct td_parameter *parameters;
	// The first is the default. Several are the choices of the parameter "format" too.
	const char *const *formats;
	// For rules that span parameters. It runs in the daemon, before any trace is opened. May be
	// NULL.
	struct td_error *(*check)(struct json_object *args, const char *format);
	// For a PT trace, and for ftrace or a dump. Either may be NULL.
	struct td_error *(*on_pt)(const struct td_query *query);
	struct td_error *(*on_kernel)(const struct td_query *query);
	// It needs the scope `read`. With this, `upload` will do for traces that the token sent.
	bool admits_uploaders;
	bool reads_memory; // it needs the scope `memory` instead
	// For a download: how its file's name ends, in each format. It gets the trace's "labels".
	const char *const *file_suffixes;
};

// clang-format off
#define TD_REVISION_PARAMETER { "revision", TD_INTEGER, 1, INT64_MAX }
// clang-format on

#define TD_MAX_QUESTIONS 64

// Ends with NULL.
extern const struct td_question *const td_questions[];

const char *td_format_media_type(const char *format);

// An open index of either kind, with its caches. Not thread-safe. All zeroes is a closed one.
struct td_subject {
	struct td_trace *trace;
	struct td_kernel *kernel;
};

// The index's key leads to every other file. `files` is copied, and its context must outlive the
// subject: files are opened when they are first needed.
TD_MUST_USE struct td_error *td_subject_open(const struct td_files *files, const char *index_key,
					     struct td_subject *ret);
void td_subject_close(struct td_subject *subject);

// Answers the question with that path about the first of `subjects`, against the others.
TD_MUST_USE struct td_error *td_query_run(const char *path, const struct td_subject *subjects,
					  size_t count, struct json_object *args,
					  struct td_writer *out);

// For a route that needs PT packets, when the trace is of another kind.
TD_RETURNS_ERROR struct td_error *td_error_not_pt(void);
