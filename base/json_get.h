// Lenient getters for JSON that tracedepot itself wrote. An absent member, or one of another
// type, gives NULL or the fallback. `object` may be NULL. Results are borrowed from it.
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

TD_DEFINE_CLEANUP(struct json_object, json_object_put)
#define TD_AUTO_JSON TD_CLEANUP(json_object_putp)

struct json_object *td_get_member(struct json_object *object, const char *key, enum json_type type);
const char *td_get_string(struct json_object *object, const char *key);
int64_t td_get_i64(struct json_object *object, const char *key, int64_t fallback);
uint64_t td_get_u64(struct json_object *object, const char *key, uint64_t fallback);
bool td_get_bool(struct json_object *object, const char *key, bool fallback);

// 0 for what is not an array.
size_t td_get_length(struct json_object *array);
