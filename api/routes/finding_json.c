#include "api/routes/finding_json.h"

#include "base/number.h"
#include "store/model/signature_text.h"

void td_json_finding_members(struct td_json *json, const struct td_finding *finding)
{
	td_json_string(json, "signature", td_signature_format(finding->signature).hex);
	td_json_string(json, "test", finding->test);
	td_json_string(json, "kind", finding->kind);
	td_json_string(json, "message", finding->message);
	td_json_string(json, "function", finding->function);
	td_json_string(json, "file", finding->file);
	td_json_u64_if(json, "line", finding->line, finding->line);
}

struct td_error *td_read_signature(struct json_object *args, uint64_t *ret)
{
	const char *text = td_get_string(args, "signature");
	if (text && (strlen(text) != TD_SIGNATURE_DIGITS || !td_parse_u64(text, 16, ret) || !*ret))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"'%.64s' is not a signature: give its %d hex digits, as GET /v1/failures lists them",
			text, TD_SIGNATURE_DIGITS);
	return NULL;
}
