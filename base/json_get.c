#include "base/json_get.h"

struct json_object *td_get_member(struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *member = json_object_object_get(object, key);
	return json_object_is_type(member, type) ? member : NULL;
}

const char *td_get_string(struct json_object *object, const char *key)
{
	return json_object_get_string(td_get_member(object, key, json_type_string));
}

int64_t td_get_i64(struct json_object *object, const char *key, int64_t fallback)
{
	struct json_object *member = td_get_member(object, key, json_type_int);
	return member ? json_object_get_int64(member) : fallback;
}

uint64_t td_get_u64(struct json_object *object, const char *key, uint64_t fallback)
{
	struct json_object *member = td_get_member(object, key, json_type_int);
	return member ? json_object_get_uint64(member) : fallback;
}

bool td_get_bool(struct json_object *object, const char *key, bool fallback)
{
	struct json_object *member = td_get_member(object, key, json_type_boolean);
	return member ? json_object_get_boolean(member) : fallback;
}

size_t td_get_length(struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
