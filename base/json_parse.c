#include "base/json_parse.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

// The most that json-c's tree takes for each, with the slack of tables that double.
#define CONTAINER_BYTES 800
#define VALUE_BYTES 112
#define MEMBER_BYTES 224
// A string is copied into the tree from a buffer that doubles.
#define TEXT_COPIES 3
// The allocator asks the kernel for more than it needs.
#define SLACK_BYTES ((size_t)1 << 20)

TD_DEFINE_CLEANUP(struct json_tokener, json_tokener_free)

struct td_json_counts td_json_count(const char *text)
{
	struct td_json_counts counts = { .values = 1 };
	for (char quote = 0; *text; text++) {
		if (quote && *text == '\\' && text[1]) {
			text++;
		} else if (quote) {
			if (*text == quote)
				quote = 0;
		} else if (*text == '"' || *text == '\'') {
			// Even in strict mode, json-c takes a key in single quotes.
			quote = *text;
		} else {
			bool opens = *text == '{' || *text == '[';
			counts.containers += opens;
			counts.values += opens || *text == ',';
			counts.members += *text == ':';
		}
	}
	return counts;
}

// When an allocation fails, json-c 0.16 reports bad syntax, leaves a member out, cuts a string
// short or crashes. So it starts only if the process may have all that it can need.
static struct td_error *check_room(const char *text, size_t length)
{
	struct td_json_counts counts = td_json_count(text);
	size_t bytes = counts.containers * CONTAINER_BYTES + counts.values * VALUE_BYTES +
		       counts.members * MEMBER_BYTES + length * TEXT_COPIES + SLACK_BYTES;
	void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return td_error_no_memory();
	munmap(room, bytes);
	return NULL;
}

struct td_error *td_json_parse(const char *text, int flags, struct td_json_parsed *ret)
{
	size_t length = strlen(text);
	if (length >= INT_MAX)
		return td_error_no_memory();
	TD_TRY(check_room(text, length));
	TD_CLEANUP(json_tokener_freep) struct json_tokener *tokener = NULL;
	TD_TRY_ALLOC(tokener, json_tokener_new_ex(TD_JSON_MAX_DEPTH));
	json_tokener_set_flags(tokener, flags);
	errno = 0;
	TD_AUTO_JSON struct json_object *value =
		json_tokener_parse_ex(tokener, text, (int)length + 1);
	// Another thread may have taken the room.
	if (errno == ENOMEM)
		return td_error_no_memory();
	enum json_tokener_error status = json_tokener_get_error(tokener);
	*ret = (struct td_json_parsed){
		.value = TD_TAKE(value),
		.problem = status ? json_tokener_error_desc(status) : NULL,
		.end = TD_MIN(json_tokener_get_parse_end(tokener), length),
	};
	return NULL;
}

struct td_error *td_json_parse_own(const char *text, struct json_object **ret)
{
	struct td_json_parsed parsed = { 0 };
	TD_TRY(td_json_parse(text, 0, &parsed));
	*ret = parsed.value;
	return NULL;
}
