// The log: one logfmt line on standard error for each event. Thread-safe.
//
//     td_log(TD_LOG_INFO, "trace stored", td_log_text("id", id), td_log_number("bytes", size));
//     time=2025-01-31T09:30:00.125Z level=info event="trace stored" id=5f0c bytes=4096
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/writer.h"

enum td_log_level { TD_LOG_INFO, TD_LOG_WARNING, TD_LOG_ERROR };

// The key is a literal.
struct td_log_field {
	const char *key, *text;
	int64_t number;
	bool is_number;
};

// Any text is safe: it is quoted, escaped, and cut if it is long. NULL leaves the field out.
static inline struct td_log_field td_log_text(const char *key, const char *text)
{
	return (struct td_log_field){ .key = key, .text = text };
}

static inline struct td_log_field td_log_number(const char *key, int64_t number)
{
	return (struct td_log_field){ .key = key, .number = number, .is_number = true };
}

#define td_log(level, event, ...)                           \
	td_log_fields(level, (const struct td_log_field[]){ \
				     td_log_text("event", event), ##__VA_ARGS__, { 0 } })

// `fields` ends with a NULL key.
void td_log_fields(enum td_log_level level, const struct td_log_field *fields);

// Logs an error that nobody can be told of, and frees it. Does nothing for NULL.
void td_log_failure(const char *event, struct td_error *err);
