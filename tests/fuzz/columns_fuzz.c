// The catalog's JSON columns; the first byte picks one. Any text is safe to read, and sound lists
// of warnings and CPUs hold what json-c finds in them.
#include "base/json.h"
#include "store/catalog/columns.h"
#include "store/catalog/driver.h"
#include "tests/fuzz/fuzz.h"

enum column { WARNINGS, CPU_INFO, CPUS, RECORDING, COLUMNS };

struct td_statement {
	const char *text;
};

static const char *text_of(struct td_statement *statement, int column)
{
	(void)column;
	return statement->text;
}

static struct td_error *read_column(enum column column, const char *text,
				    struct td_trace_record *ret, bool *ret_is_sound)
{
	static const struct td_driver driver = { .text = text_of };
	struct td_tx tx = { .db = &(struct td_db){ .driver = &driver } };
	const struct td_row row = { &tx, &(struct td_statement){ text } };
	if (column == WARNINGS)
		td_column_read_warnings(&row, 0, &ret->warnings);
	else if (column == CPU_INFO)
		td_column_read_cpu_info(&row, 0, ret);
	else if (column == CPUS)
		td_column_read_cpus(&row, 0, ret);
	else
		td_column_read_recording(&row, 0, ret);
	*ret_is_sound = true;
	td_vec_each (warning, &ret->warnings.list)
		*ret_is_sound &= strcmp(warning->code, "damaged-record") != 0;
	return tx.error;
}

// As the first release wrote them, with each kind of escape that it had.
struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const texts[][COLUMNS] = {
		{ "[]", "null", "[]",
		  "{\"backend\":null,\"host\":null,\"command\":[],\"timedOut\":false}" },
		{ "[{\"code\":\"a\",\"detail\":\"\"},{\"code\":\"b\",\"detail\":\"\\\"x\\\"\\n\\\\\"}]",
		  "{\"vendor\":\"GenuineIntel\",\"family\":6,\"model\":255,\"stepping\":0}",
		  "[0,4294967295]",
		  "{\"backend\":\"emulator\",\"host\":\"h\",\"command\":[\"\",\"\\t\\u0001\\u000d\\u007f\\ufffd\",\"é😀/\"],\"timedOut\":true}" },
	};
	enum column column = number % COLUMNS;
	const char *text = texts[number / COLUMNS % TD_COUNT(texts)][column];
	TD_AUTO_RECORD struct td_trace_record record = { 0 };
	bool is_sound = false;
	TD_TRY(read_column(column, text, &record, &is_sound));
	FUZZ_CHECK(is_sound);
	td_writef(out, "%d%s", column, text);
	return NULL;
}

// The writer makes no surrogates, and json-c alone would join a pair.
static bool is_same(const char *ours, struct json_object *theirs)
{
	return strchr(ours, '\xed') || !strcmp(ours, json_object_get_string(theirs));
}

static struct td_error *check_items(enum column column, const struct td_trace_record *record,
				    struct json_object *array)
{
	size_t count = column == WARNINGS ? record->warnings.list.count : record->cpus.count;
	FUZZ_CHECK(count == json_object_array_length(array));
	for (size_t i = 0; i < count; i++) {
		struct json_object *item = json_object_array_get_idx(array, i);
		if (column == WARNINGS)
			FUZZ_CHECK(is_same(record->warnings.list.items[i].detail,
					   json_object_object_get(item, "detail")));
		else
			FUZZ_CHECK(record->cpus.items[i] == json_object_get_uint64(item));
	}
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	if (!input.size)
		return NULL;
	enum column column = input.data[0] % COLUMNS;
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, strndup((const char *)input.data + 1, input.size - 1));
	TD_AUTO_RECORD struct td_trace_record record = { 0 };
	bool is_sound = false;
	TD_TRY(read_column(column, text, &record, &is_sound));
	if (!is_sound || column == CPU_INFO || column == RECORDING)
		return NULL;
	TD_AUTO_JSON struct json_object *array = json_tokener_parse(text);
	FUZZ_CHECK(array);
	return check_items(column, &record, array);
}
